// karsa-privhelper: the only part of Karsa that runs as root. It makes agents' users and sandboxes.
#include <systemd/sd-daemon.h>

#include <cstdio>
#include <filesystem>

#include "privhelper/protocol.hpp"
#include "privhelper/server.hpp"
#include "privhelper/users.hpp"

int main(int argc, char** argv) try {
  using namespace karsa;
  namespace fs = std::filesystem;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() != 3 || (arguments[0] != "serve" && arguments[0] != "remove-users")) {
    std::fputs("usage: karsa-privhelper serve|remove-users STATE_DIR SETTINGS_DIR\n", stderr);
    return 2;
  }
  const auto daemon = find_account(kDaemonUser);
  if (::geteuid() != 0 || !daemon) throw helper::Refusal("it needs root and the user _karsa; use `sudo karsa start`");
  const helper::Instance instance{fs::weakly_canonical(arguments[1]), fs::weakly_canonical(arguments[2]),
                                  fs::canonical("/proc/self/exe").parent_path().parent_path(), *daemon};
  if (arguments[0] == "remove-users") {
    helper::remove_all_users(instance);
    return 0;
  }
  if (::sd_listen_fds(1) != 1) throw helper::Refusal("it was given no socket; use `sudo karsa start`");
  helper::serve(instance, SD_LISTEN_FDS_START);
} catch (const std::exception& error) {
  std::fprintf(stderr, "karsa-privhelper: %s\n", error.what());
  return 1;
}
