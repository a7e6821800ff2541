#include "base/layout.hpp"

#include <sys/socket.h>

#include "base/error.hpp"

namespace karsa {

sockaddr_un unix_address(const fs::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof address.sun_path) {
    fail(Reason::too_large, "{} is too long for a socket (107 bytes at most); choose a shorter folder", path.string());
  }
  path.native().copy(address.sun_path, sizeof address.sun_path);
  return address;
}

Fd connect_unix(const fs::path& path, int type) {
  const auto address = unix_address(path);
  Fd socket(check(::socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "make a socket"));
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0) return {};
  return socket;
}

}  // namespace karsa
