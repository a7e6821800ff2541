#include "cli/commands/commands.hpp"

namespace karsa::cli {

Commands team_commands() { return {}; }

}  // namespace karsa::cli
