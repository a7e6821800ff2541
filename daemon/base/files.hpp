// Whole small files in places that no agent can write.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

namespace karsa {

namespace fs = std::filesystem;

std::string read_to_end(int fd, std::string_view doing);
std::string read_file(const fs::path& path);
// Readers see the old content or the new, never a part.
void replace_file(const fs::path& path, std::string_view content, mode_t mode = 0600);

}  // namespace karsa
