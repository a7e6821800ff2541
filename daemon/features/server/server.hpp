#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_server_ops(Registry& registry);
void declare_pause_ops(Registry& registry);
void declare_doctor_ops(Registry& registry);
void declare_backup_ops(Registry& registry);

// Whether a restore would replace anything.
bool is_in_use(Database& db);

}  // namespace karsa
