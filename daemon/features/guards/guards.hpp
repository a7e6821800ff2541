#pragma once

#include "api/op.hpp"

namespace karsa {

inline void declare_guard_ops(Registry& /*registry*/) {}

}  // namespace karsa
