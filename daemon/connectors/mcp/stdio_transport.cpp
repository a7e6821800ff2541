// A server that runs as a child, and takes and gives one message a line.
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/fd.hpp"
#include "base/known_secrets.hpp"
#include "base/text.hpp"
#include "connectors/mcp/server_command.hpp"
#include "connectors/mcp/transport.hpp"

namespace karsa::connectors {
namespace {

constexpr size_t kQuotedBytes = 1000;

// Gives the child's end. This side's end never blocks.
Fd open_pipe(Fd& ours, bool child_reads) {
  std::array<int, 2> ends{};
  check(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  ours = Fd(ends[child_reads ? 1 : 0]);
  check(::fcntl(ours.get(), F_SETFL, O_NONBLOCK), "set up a pipe");
  return Fd(ends[child_reads ? 0 : 1]);
}

// In a process group of its own, so that it can be ended with whatever it starts.
pid_t spawn(Subprocess server, const std::array<Fd, 3>& streams) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int number = 0; const auto& stream : streams)
    ::posix_spawn_file_actions_adddup2(&actions, stream.get(), number++);
  sigset_t signals;
  ::sigfillset(&signals);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const auto words = to_argv(server.words);
  pid_t child = 0;
  const int error =
      ::posix_spawn(&child, words[0], &actions, &attributes, words.data(), to_argv(server.environment).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(Reason::unavailable, "the server cannot be started: {}", std::generic_category().message(error));
  return child;
}

// What is there now. The descriptor is closed at the stream's end.
std::string read_some(Fd& stream) {
  std::string chunk(size_t{64} * 1024, '\0');
  const auto size = stream ? ::read(stream.get(), chunk.data(), chunk.size()) : -1;
  if (size == 0) stream = Fd();
  chunk.resize(static_cast<size_t>(std::max<ssize_t>(size, 0)));
  return chunk;
}

class StdioTransport : public McpTransport {
 public:
  explicit StdioTransport(const Login& login) {
    // The server has this process's user, and must not reach its memory or its line to the daemon.
    check(::prctl(PR_SET_DUMPABLE, 0), "hide from the server");
    child_ =
        spawn(server_command(login), {open_pipe(input_, true), open_pipe(output_, false), open_pipe(errors_, false)});
  }
  StdioTransport(const StdioTransport&) = delete;
  ~StdioTransport() override {
    ::kill(-child_, SIGKILL);
    ::kill(child_, SIGKILL);
    retry_interrupted([&] { return ::waitpid(child_, nullptr, 0); });
  }

  json::value ask(const json::object& request, const Deadline& deadline) override try {
    tell(json::serialize(request), deadline);
    std::optional<json::value> response;
    while (!response) {
      if (!output_) fail(Reason::uncertain, "the server ended without an answer");
      await_streams(deadline.left());
      write_some();
      keep_to_quote(read_some(errors_));
      lines_.feed(read_some(output_), [&](std::string_view line) {
        if (auto heard = hear(line, request, deadline)) response = std::move(heard);
      });
      if (lines_.pending() > kMaxMcpMessageBytes) fail(Reason::uncertain, "the server sent a message of over 16 MiB");
      if (unwritten_.size() > 2 * kMaxMcpMessageBytes) fail(Reason::uncertain, "the server does not read its input");
    }
    printed_.clear();
    return std::move(*response);
  } catch (const Error& error) {
    keep_to_quote(read_some(errors_));
    printed_ += mask_.finish();
    if (trim(printed_).empty()) throw;
    fail(error.reason(), "{}. It printed: {}", error.what(), trim(printed_));
  }

  void tell(const std::string& message, const Deadline& /*deadline*/) override {
    unwritten_ += message + "\n";
    write_some();
  }

  bool is_open() override {
    pollfd hung_up{output_.get(), 0, 0};
    return output_ && ::poll(&hung_up, 1, 0) == 0;
  }

 private:
  void await_streams(Duration at_most) const {
    std::array<pollfd, 3> streams{
        {{unwritten_.empty() ? -1 : input_.get(), POLLOUT, 0}, {output_.get(), POLLIN, 0}, {errors_.get(), POLLIN, 0}}};
    ::poll(streams.data(), streams.size(), static_cast<int>(at_most.count()));
  }

  void write_some() {
    if (unwritten_.empty()) return;
    const auto written = ::write(input_.get(), unwritten_.data(), unwritten_.size());
    if (written >= 0) unwritten_.erase(0, static_cast<size_t>(written));
    if (written < 0 && errno == EPIPE) unwritten_.clear();
  }

  // Masked before it is cut, as half a secret would not be known again.
  void keep_to_quote(std::string_view chunk) {
    printed_ = std::string(last_bytes(printed_ + mask_.feed(chunk), kQuotedBytes));
  }

  Fd input_, output_, errors_;
  pid_t child_ = 0;
  std::string unwritten_;
  LineBuffer lines_;
  StreamMask mask_{{SecretId()}};
  std::string printed_;
};

}  // namespace

std::unique_ptr<McpTransport> make_stdio_transport(const Login& login) {
  return std::make_unique<StdioTransport>(login);
}

}  // namespace karsa::connectors
