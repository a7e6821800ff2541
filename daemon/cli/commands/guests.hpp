#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

Commands access_commands();
Commands channel_commands();
Commands image_commands();

}  // namespace karsa::cli
