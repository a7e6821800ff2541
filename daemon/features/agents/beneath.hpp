// Files below a folder in which an agent can plant links, pipes and files of any size. No link is ever followed.
#pragma once

#include "base/files.hpp"
#include "base/json.hpp"

namespace karsa {

// Each `path` has passed require_inner_path.
std::string read_beneath(const fs::path& top, const fs::path& path);
// Makes the folders on the way.
void write_beneath(const fs::path& top, const fs::path& path, std::string_view bytes, bool is_executable);
// Anything but a folder that has something in it.
void remove_beneath(const fs::path& top, const fs::path& path);
// Each `{path, kind, size}` in that folder and below it, by path.
json::array list_beneath(const fs::path& top, const fs::path& path);

}  // namespace karsa
