#include "worker/subprocess.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>

#include "base/fd.hpp"
#include "base/files.hpp"

namespace karsa {
namespace {

// Files in memory and not pipes, so that neither side can wait for the other.
Fd memory_file(std::string_view content = "") {
  Fd file(check(::memfd_create("stream", MFD_CLOEXEC), "make a file in memory"));
  write_all(file.get(), content, "write a program's input");
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string content_of(const Fd& file, size_t limit) {
  if (static_cast<size_t>(::lseek(file.get(), 0, SEEK_END)) > limit)
    check(::ftruncate(file.get(), static_cast<off_t>(limit)), "cut a program's output");
  ::lseek(file.get(), 0, SEEK_SET);
  return read_to_end(file.get(), "read a program's output");
}

}  // namespace

Finished run_subprocess(Subprocess subprocess, size_t max_output_bytes) {
  const std::array streams{memory_file(subprocess.input), memory_file(), memory_file()};
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int number = 0; const auto& stream : streams)
    ::posix_spawn_file_actions_adddup2(&actions, stream.get(), number++);
  const auto words = to_argv(subprocess.words);
  pid_t child = 0;
  const int error =
      ::posix_spawnp(&child, words[0], &actions, nullptr, words.data(), to_argv(subprocess.environment).data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "run " + subprocess.words[0]);
  int status = 0;
  check(retry_interrupted([&] { return ::waitpid(child, &status, 0); }), "wait for " + subprocess.words[0]);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), content_of(streams[1], max_output_bytes),
          content_of(streams[2], max_output_bytes)};
}

}  // namespace karsa
