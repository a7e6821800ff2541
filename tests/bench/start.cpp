// Times starts from a small process, as Python's own cost would drown them. Prints nanoseconds, one a line.
//   karsa-bench-start COUNT PAUSE_MS spawn PROGRAM ARGUMENT...
//   karsa-bench-start COUNT PAUSE_MS launch HELPER_SOCKET FIELD...   the fields of a launch message
#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <functional>
#include <thread>

#include "runtime/launcher.hpp"

namespace karsa {
namespace {

std::function<bool()> spawner(std::vector<std::string> words) {
  return [words = std::move(words)]() mutable {
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t pid = 0;
    int status = 1;
    if (::posix_spawn(&pid, words[0].c_str(), &actions, nullptr, to_argv(words).data(), environ) == 0)
      ::waitpid(pid, &status, 0);
    ::posix_spawn_file_actions_destroy(&actions);
    return status == 0;
  };
}

// From connecting to the helper until the command's exit status is back.
std::function<bool()> launcher(const std::vector<std::string>& words) {
  return [helper = Launcher(words[0]), launch = helper::decode_launch(words)] {
    const auto sandbox = helper.launch(launch);
    ::fcntl(sandbox.control.get(), F_SETFL, 0);
    return read_exit_status(sandbox).succeeded();
  };
}

}  // namespace
}  // namespace karsa

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::vector words(arguments.begin() + 3, arguments.end());
  const auto start = arguments[2] == "spawn" ? karsa::spawner(words) : karsa::launcher(words);
  for (int left = std::stoi(arguments[0]); left > 0; --left) {
    std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi(arguments[1])));
    const auto began = std::chrono::steady_clock::now();
    if (!start()) throw std::runtime_error("the command failed");
    fmt::print("{}\n", std::chrono::nanoseconds(std::chrono::steady_clock::now() - began).count());
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
