// karsa agent edit, files and templates: what an agent reads about itself.
#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

Commands agent_folder_commands();

}  // namespace karsa::cli
