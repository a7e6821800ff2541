// karsa agent exec
#include "cli/commands/exec.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "base/exec_frames.hpp"
#include "cli/commands/commands.hpp"

namespace karsa::cli {
namespace {

// Bytes pass unchanged, except to a terminal: the program may be one that an agent wrote.
class Output {
 public:
  explicit Output(FILE* stream) : stream_(stream), is_terminal_(is_terminal(stream)) {}
  Output(const Output&) = delete;
  ~Output() { write_raw(stream_, printable(held_)); }

  void write(std::string_view bytes) {
    if (!is_terminal_) return write_raw(stream_, bytes);
    held_ += bytes;
    // The last character may be incomplete, or the first half of a line ending.
    const bool ends_cleanly = !held_.empty() && static_cast<unsigned char>(held_.back()) < 0x80 && held_.back() != '\r';
    const auto whole = ends_cleanly ? held_.size() : first_bytes(held_, held_.size() - 1).size();
    write_raw(stream_, printable(held_.substr(0, whole)));
    held_.erase(0, whole);
  }

 private:
  FILE* stream_;
  bool is_terminal_;
  std::string held_;
};

class ExecSession {
 public:
  ExecSession(HttpClient& http, std::string received, FILE* output)
      : http_(http), received_(std::move(received)), output_(output) {}

  int run() {
    for (;;) {
      if (const auto code = handle_frames()) return *code;
      // More input is read only once the last has gone, and output is taken meanwhile, so neither side blocks the
      // other.
      std::array watched{pollfd{http_.fd(), static_cast<int16_t>(POLLIN | (unsent_.empty() ? 0 : POLLOUT)), 0},
                         pollfd{input_open_ && unsent_.empty() ? STDIN_FILENO : -1, POLLIN, 0}};
      check(retry_interrupted([&] { return ::poll(watched.data(), watched.size(), -1); }), "wait for the command");
      if (watched[1].revents != 0) read_input();
      if ((watched[0].revents & POLLOUT) != 0) send_some();
      if ((watched[0].revents & ~POLLOUT) == 0) continue;
      const auto more = http_.read_some();
      if (more.empty()) fail(Reason::unavailable, "Karsa stopped while the command ran");
      received_ += more;
    }
  }

 private:
  void read_input() {
    std::string chunk(kMaxFrameBytes, '\0');
    chunk.resize(static_cast<size_t>(std::max<ssize_t>(::read(STDIN_FILENO, chunk.data(), chunk.size()), 0)));
    input_open_ = !chunk.empty();
    unsent_ = make_frame(FrameKind::input, chunk);
  }

  void send_some() {
    const auto sent = ::send(http_.fd(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) unsent_.erase(0, static_cast<size_t>(sent));
  }

  std::optional<int> handle_frames() {
    while (received_.size() >= kFrameHeadBytes && received_.size() >= kFrameHeadBytes + frame_length(received_)) {
      const auto bytes = std::string_view(received_).substr(kFrameHeadBytes, frame_length(received_));
      const auto kind = static_cast<FrameKind>(received_[0]);
      if (kind == FrameKind::exit) return to_number<int>(bytes).value_or(1);
      if (kind == FrameKind::failure) fail(Reason::unavailable, "{}", bytes);
      (kind == FrameKind::output ? output_ : errors_).write(bytes);
      received_.erase(0, kFrameHeadBytes + bytes.size());
    }
    return std::nullopt;
  }

  HttpClient& http_;
  std::string received_;
  std::string unsent_;
  bool input_open_ = true;
  Output output_;
  Output errors_{stderr};
};

}  // namespace

int exec_streamed(Invocation& invocation, const json::object& params, FILE* output) {
  const auto target = invocation.endpoint().base(invocation.project()) + "/exec";
  HttpClient http(invocation.endpoint());
  http.send("POST", target, json::serialize(params));
  return ExecSession(http, http.receive_head(), output).run();
}

int exec_in_sandbox(Invocation& invocation) {
  const auto& command = invocation.values("COMMAND");
  if (command.empty()) throw UsageError("name the command, as in `karsa agent exec @shell -- id`");
  return exec_streamed(invocation,
                       {{"agent", invocation.value("AGENT")},
                        {"workspace", invocation.param("--workspace")},
                        {"command", json::array(command.begin(), command.end())}},
                       stdout);
}

}  // namespace karsa::cli
