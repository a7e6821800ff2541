// karsa system …
#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

Commands system_commands();

}  // namespace karsa::cli
