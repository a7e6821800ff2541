// Named checkouts of a project's repository, each on its own branch.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

const Collection& workspaces();
void declare_workspace_ops(Registry& registry);

}  // namespace karsa
