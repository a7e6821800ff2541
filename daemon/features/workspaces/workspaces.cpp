#include "features/workspaces/workspaces.hpp"

namespace karsa {

const Collection& workspaces() {
  static const Collection collection{.name = "workspace",
                                     .id_prefix = "ws",
                                     .help = "A checkout of the project's repository, on its own branch.",
                                     .fields = {{.name = "_slug", .help = "Its name."},
                                                {.name = "_workers",
                                                 .type = JsonType::array,
                                                 .help = "The agents that have run in it, the latest last.",
                                                 .stamped = true},
                                                {.name = "_marked",
                                                 .type = JsonType::boolean,
                                                 .help = "A run that began under the outside mark has worked in it.",
                                                 .stamped = true}}};
  return collection;
}

void declare_workspace_ops(Registry& registry) { declare_collection(registry, workspaces()); }

}  // namespace karsa
