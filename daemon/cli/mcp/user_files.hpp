// Where the guest's own files are, on the machine that runs its harness.
#pragma once

#include <optional>

#include "base/files.hpp"

namespace karsa::cli {

// The folder that the variable names, or else `in_home` under the home folder.
fs::path folder_from(const char* variable, std::string_view in_home);
// A place in Karsa's state under the home folder, whose name stands for `subject`.
fs::path state_file(std::string_view kind, std::string_view subject);
// Makes the folder of a state file, closed to other users.
void prepare_state(const fs::path& file);
std::optional<std::string> read_if_present(const fs::path& path);
// SHA-256 by GLib, since this program does not link OpenSSL.
std::string fingerprint(std::string_view bytes);

}  // namespace karsa::cli
