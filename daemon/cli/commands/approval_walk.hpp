#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

// Shows each pending card and asks what to do with it. Returns whether all that was approved went well.
bool walk_through(Invocation& invocation, const json::array& cards);

}  // namespace karsa::cli
