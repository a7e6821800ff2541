#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_guard_ops(Registry& registry);

}  // namespace karsa
