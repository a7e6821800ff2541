// The Model Context Protocol on standard input and output, one message a line.
#pragma once

#include "cli/mcp/guest.hpp"

namespace karsa::cli {

// Returns at the end of the input.
void serve_guest(const Guest& guest);

}  // namespace karsa::cli
