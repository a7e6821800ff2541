// The one interface between runs and the machine that hosts them: folders, a command, streams and a listener.
#pragma once

#include "base/files.hpp"
#include "base/loop.hpp"
#include "privhelper/protocol.hpp"

namespace karsa {

// Dropping it ends the sandbox and everything in it.
struct Sandbox {
  Fd control;  // readable once the command has ended
  Fd input;
  Fd output;
  Fd errors;
  Fd gateway;
  std::vector<std::pair<uint16_t, Fd>> ports;
  // Empty where the host enforces no limits.
  Fd memory_events;
  Fd task_events;
};

enum class Limit : uint8_t { memory, tasks };

struct ExitStatus {
  std::optional<int> code;
  std::optional<int> signal;  // neither is set if the sandbox itself was ended

  std::optional<Limit> limit;  // reaching one ends the sandbox

  bool succeeded() const { return code == 0 && !limit; }
  // As a shell would report it.
  int shell_code() const;
  // Such as "exited with code 3".
  std::string text() const;
};

// Call once `control` is readable.
ExitStatus read_exit_status(const Sandbox& sandbox);
// Calls back when the command has ended or the sandbox has reached a limit. Drop the watch then.
[[nodiscard]] Watch watch_end(Loop& loop, const Sandbox& sandbox, const std::function<void(ExitStatus)>& ended);

// Talks to the helper. Every call blocks, and throws an Error with the cause and the fix.
class Launcher {
 public:
  explicit Launcher(fs::path helper_socket) : socket_(std::move(helper_socket)) {}

  Sandbox launch(const helper::Launch& launch) const;
  void add_user(const std::string& name) const;
  void remove_user(const std::string& name) const;
  // Also shows that the helper answers.
  bool enforces_limits() const;

 private:
  std::pair<Fd, helper::Message> ask(const std::vector<std::string>& request, int patience_seconds) const;

  fs::path socket_;
};

}  // namespace karsa
