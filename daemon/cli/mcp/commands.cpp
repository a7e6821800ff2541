#include "cli/mcp/commands.hpp"

namespace karsa::cli {

Commands mcp_commands() { return {}; }

}  // namespace karsa::cli
