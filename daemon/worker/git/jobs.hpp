#pragma once

#include <string_view>

namespace karsa {

// Prints the result as JSON.
void do_git_job(std::string_view request);

}  // namespace karsa
