#include "cli/commands/commands.hpp"

#include "cli/commands/guests.hpp"

namespace karsa::cli {

Commands image_commands() { return {}; }

}  // namespace karsa::cli
