#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

Commands skill_commands();

}  // namespace karsa::cli
