#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

Commands mcp_commands();

}  // namespace karsa::cli
