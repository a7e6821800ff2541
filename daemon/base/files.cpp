#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "base/fd.hpp"
#include "base/ids.hpp"

namespace karsa {

std::string read_to_end(int fd, std::string_view doing) {
  std::string content;
  std::array<char, 16384> chunk{};
  while (const auto size = check(retry_interrupted([&] { return ::read(fd, chunk.data(), chunk.size()); }), doing)) {
    content.append(chunk.data(), static_cast<size_t>(size));
  }
  return content;
}

std::string read_file(const fs::path& path) {
  const auto doing = "read " + path.string();
  return read_to_end(Fd(check(::open(path.c_str(), O_RDONLY | O_CLOEXEC), doing)).get(), doing);
}

void replace_file(const fs::path& path, std::string_view content, mode_t mode) {
  const auto doing = "write " + path.string();
  const auto draft = path.string() + "." + random_text(8);
  const Fd file(check(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), doing));
  check(::fchmod(file.get(), mode), doing);
  write_all(file.get(), content, doing);
  fs::rename(draft, path);
}

}  // namespace karsa
