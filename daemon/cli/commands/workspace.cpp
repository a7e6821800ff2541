// karsa workspace …
#include "cli/commands/commands.hpp"

namespace karsa::cli {

Commands workspace_commands() {
  return {{"workspace", "Checkouts of the project's repository, each on its own branch"}};
}

}  // namespace karsa::cli
