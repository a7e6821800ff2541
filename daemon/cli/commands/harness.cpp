#include "cli/commands/commands.hpp"

namespace karsa::cli {

Commands harness_commands() { return {}; }

}  // namespace karsa::cli
