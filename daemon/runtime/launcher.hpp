// The one interface between runs and the machine that hosts them: folders, a command, streams and a listener.
#pragma once

#include "base/files.hpp"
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
};

struct ExitStatus {
  std::optional<int> code;
  std::optional<int> signal;  // neither is set if the sandbox itself was ended

  bool succeeded() const { return code == 0; }
  // As a shell would report it.
  int shell_code() const;
  // Such as "exited with code 3".
  std::string text() const;
};

// Call once `control` is readable.
ExitStatus read_exit_status(const Sandbox& sandbox);

// Talks to the helper. Every call blocks, and throws an Error with the cause and the fix.
class Launcher {
 public:
  explicit Launcher(fs::path helper_socket) : socket_(std::move(helper_socket)) {}

  Sandbox launch(const helper::Launch& launch) const;
  void add_user(const std::string& name) const;
  void remove_user(const std::string& name) const;
  void ping() const;

 private:
  std::pair<Fd, helper::Message> ask(const std::vector<std::string>& request, int patience_seconds) const;

  fs::path socket_;
};

}  // namespace karsa
