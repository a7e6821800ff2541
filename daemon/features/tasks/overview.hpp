// Where things stand: for one task, for a person's day, and for a project.
#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_overview_ops(Registry& registry);

}  // namespace karsa
