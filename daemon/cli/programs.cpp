#include "cli/programs.hpp"

#include <spawn.h>
#include <sys/wait.h>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace karsa::cli {

int run_program(std::vector<std::string> words, Streams streams) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, streams.input, STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, streams.output, STDOUT_FILENO);
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, words[0].c_str(), &actions, nullptr, to_argv(words).data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "run " + words[0]);
  int status = 0;
  check(retry_interrupted([&] { return ::waitpid(pid, &status, 0); }), "wait for " + words[0]);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void require_success(std::vector<std::string> words, Streams streams) {
  const auto program = words.front();
  if (run_program(std::move(words), streams) != 0)
    fail(Reason::unavailable, "{} failed; its message is above", program);
}

std::string shell_word(const std::string& word) { return "'" + replace_all(word, "'", R"('\'')") + "'"; }

}  // namespace karsa::cli
