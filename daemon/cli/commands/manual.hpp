// The man page and the shells' completions, from the command definitions.
#pragma once

#include <string>

namespace karsa::cli {

std::string man_page();
std::string bash_completion();
std::string zsh_completion();
std::string fish_completion();

}  // namespace karsa::cli
