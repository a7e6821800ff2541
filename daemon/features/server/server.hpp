#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_server_ops(Registry& registry);
void declare_pause_ops(Registry& registry);
void declare_doctor_ops(Registry& registry);
void declare_backup_ops(Registry& registry);

}  // namespace karsa
