// Asking a person, and a person's decision.
#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_approval_ops(Registry& registry);

}  // namespace karsa
