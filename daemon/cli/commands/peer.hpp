#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

// A whole command.
int list_workspaces(Invocation& invocation);
// Of a result of karsa/peer/status.
std::string status_text(JsonView status);

}  // namespace karsa::cli
