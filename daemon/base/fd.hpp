// Owned descriptors and checked system calls. The helper compiles this too, so it stays free of libraries.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <concepts>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace karsa {

template <std::signed_integral T>
T check(T result, std::string_view doing) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), std::string(doing));
  return result;
}

auto retry_interrupted(auto call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

class Fd {
 public:
  Fd() = default;
  explicit Fd(long fd) noexcept : fd_(static_cast<int>(fd)) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    const Fd replaced(std::exchange(fd_, other.release()));
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) ::close(fd_);
  }
  int get() const noexcept { return fd_; }
  int release() noexcept { return std::exchange(fd_, -1); }
  explicit operator bool() const noexcept { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// As exec and posix_spawn take them. It points into `words`.
inline std::vector<char*> to_argv(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1, nullptr);
  for (size_t at = 0; at < words.size(); ++at) pointers[at] = words[at].data();
  return pointers;
}

inline void write_all(int fd, std::string_view bytes, std::string_view doing) {
  while (!bytes.empty()) {
    const auto written = retry_interrupted([&] { return ::write(fd, bytes.data(), bytes.size()); });
    bytes.remove_prefix(static_cast<size_t>(check(written, doing)));
  }
}

}  // namespace karsa
