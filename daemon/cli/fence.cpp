#include "cli/fence.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/outside_text.hpp"
#include "cli/terminal.hpp"

namespace karsa::cli {
namespace {

// Like the streams that it brackets, there is one for the process.
std::optional<Fence> open_one;

// A harness starts each command as a process group, so its leader has the streams that no pipeline has replaced.
bool leads_to_the_harness(int stream) {
  struct stat own{};
  struct stat leaders{};
  return ::fstat(stream, &own) == 0 && (S_ISFIFO(own.st_mode) || S_ISSOCK(own.st_mode)) &&
         ::stat(fmt::format("/proc/{}/fd/{}", ::getpgrp(), stream).c_str(), &leaders) == 0 &&
         own.st_dev == leaders.st_dev && own.st_ino == leaders.st_ino;
}

}  // namespace

void open_fence(std::string_view source) {
  const char* reader = std::getenv("KARSA_READER");
  if (open_one || reader == nullptr || std::string_view(reader) != "model") return;
  // Codex and OpenCode read the two streams apart, and could put the text beside its tag.
  if (leads_to_the_harness(STDOUT_FILENO) && leads_to_the_harness(STDERR_FILENO)) ::dup2(STDOUT_FILENO, STDERR_FILENO);
  open_one = fence_for(source);
  warn(open_one->opening);
}

void close_fence() {
  std::fflush(stdout);
  if (open_one) warn(open_one->closing);
  open_one.reset();
}

}  // namespace karsa::cli
