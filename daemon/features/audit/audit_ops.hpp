// Reading the audit log: as a list, as a run's receipt, and to verify it.
#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_audit_ops(Registry& registry);

}  // namespace karsa
