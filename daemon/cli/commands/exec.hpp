#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

// Calls karsa/agent/exec and carries the command's streams. Returns its exit code.
int exec_streamed(Invocation& invocation, const json::object& params, FILE* output);

}  // namespace karsa::cli
