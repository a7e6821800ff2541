// A project's enabled skills as files, for its sandboxes to read.
#pragma once

#include "runtime/context.hpp"

namespace karsa {

// Brings the folder up to date and returns it, unless there is no skill. Blocks.
std::optional<fs::path> align_library(const Context& context, const ProjectId& project);

}  // namespace karsa
