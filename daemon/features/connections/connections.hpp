// HTTP APIs that agents call through the gate, with a key that they never see.
#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_connection_ops(Registry& registry);
// Those that use one of the person's secrets.
void drop_persons_connections(Transaction& tx, const ProjectId& project, const UserId& person);

}  // namespace karsa
