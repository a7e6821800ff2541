// A sandbox's command on the event loop: its streams and its end.
#pragma once

#include "base/loop.hpp"
#include "runtime/launcher.hpp"

namespace karsa {

class Process : public std::enable_shared_from_this<Process> {
 public:
  struct Callbacks {
    std::function<void(std::string_view)> output;
    std::function<void(std::string_view)> errors;
    // After all of its output.
    std::function<void(ExitStatus)> exited;
  };

  static std::shared_ptr<Process> watch(Loop& loop, Sandbox sandbox, Callbacks callbacks);
  Process(Loop& loop, Sandbox sandbox, Callbacks callbacks)
      : loop_(loop), sandbox_(std::move(sandbox)), callbacks_(std::move(callbacks)) {}

  void write(std::string_view bytes);
  // Once all that was written has been taken.
  void close_input();
  // Ends the sandbox. No callback follows; it is safe to call from one.
  void kill();

 private:
  enum class Stream : uint8_t { output, errors };
  bool read_some(Stream stream);
  void write_pending();
  void finish(const ExitStatus& status);

  Loop& loop_;
  Sandbox sandbox_;
  Callbacks callbacks_;
  std::string unwritten_;
  bool closing_input_ = false;
  Watch input_watch_, output_watch_, errors_watch_, exit_watch_;
};

}  // namespace karsa
