// Files that a person's shell, editor, coding CLI, git or CI runs or obeys without being asked to.
#pragma once

#include <string_view>

namespace karsa {

// The path is relative to the top of the folder.
bool runs_by_itself(std::string_view path);

}  // namespace karsa
