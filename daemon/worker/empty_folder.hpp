#pragma once

#include "base/files.hpp"

namespace karsa {

// Removes all that is in the folder, read-only folders included, and follows no link.
void empty_folder(const fs::path& folder);

}  // namespace karsa
