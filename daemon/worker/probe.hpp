#pragma once

#include <vector>

#include "base/files.hpp"

namespace karsa {

// What in a project's folder would not work for an agent, or be unsafe; a line for each kind of finding.
// It runs in a sandbox, where the folder's owner appears as the current user.
std::vector<std::string> probe_folder(const fs::path& folder);

}  // namespace karsa
