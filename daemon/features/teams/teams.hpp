#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_team_ops(Registry& registry);

}  // namespace karsa
