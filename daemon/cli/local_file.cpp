#include "cli/local_file.hpp"

#include <fcntl.h>

#include "base/file_content.hpp"
#include "base/utf8.hpp"

namespace karsa::cli {

std::string read_given_file(const fs::path& path) {
  const auto doing = "read " + path.string();
  const Fd file(check(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC), doing));
  std::string bytes;
  std::array<char, 65536> chunk{};
  while (const auto size = check(::read(file.get(), chunk.data(), chunk.size()), doing)) {
    bytes.append(chunk.data(), static_cast<size_t>(size));
    if (bytes.size() > kMaxPackedBytes) fail(Reason::too_large, "{} is over the limit of 6 MB", path.native());
  }
  return bytes;
}

bool is_executable(const fs::path& path) {
  return path != "-" && (fs::status(path).permissions() & fs::perms::owner_exec) != fs::perms::none;
}

void save_file(const Invocation& invocation, const fs::path& path, const std::function<void(const OpenFile&)>& write) {
  const bool replaces = fs::exists(fs::symlink_status(path));
  if (replaces) invocation.confirm(fmt::format("{} exists. Overwrite it?", path.string()));
  bool is_made = false;
  try {
    write([&] {
      Fd out(check(::open(path.c_str(), O_WRONLY | O_CLOEXEC | (replaces ? O_TRUNC : O_CREAT | O_EXCL), 0666),
                   "write " + path.string()));
      is_made = !replaces;
      return out;
    });
  } catch (const std::exception&) {
    if (is_made) ::unlink(path.c_str());
    throw;
  }
}

int print_file(Invocation& invocation, const json::value& result) {
  if (invocation.printed_json(result)) return 0;
  const auto bytes = unpacked(result);
  write_raw(stdout, is_terminal(stdout) ? printable(to_utf8(bytes)) : bytes);
  return 0;
}

}  // namespace karsa::cli
