// Files on the caller's side that go to the daemon, or come from it.
#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

// `-` stands for standard input. Refuses more than one call can carry.
std::string read_given_file(const fs::path& path);
bool is_executable(const fs::path& path);
using OpenFile = std::function<Fd()>;
// Asks before it overwrites. Nothing is touched until `write` opens the file, and a new one is removed if it throws.
void save_file(const Invocation& invocation, const fs::path& path, const std::function<void(const OpenFile&)>& write);
// A result with `text` or `base64`: byte for byte, except to a terminal.
int print_file(Invocation& invocation, const json::value& result);

}  // namespace karsa::cli
