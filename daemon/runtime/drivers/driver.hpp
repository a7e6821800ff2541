// A driver speaks one CLI's protocol. It does no I/O of its own.
#pragma once

#include <map>

#include "features/runs/plan.hpp"
#include "runtime/launcher.hpp"

namespace karsa {

struct TurnEnd {
  // A fn that `threw` has failed, and can take another call.
  enum class Kind : uint8_t { replied, failed, threw, overflowed, session_lost, logged_out };
  Kind kind;
  std::string text;
};

class DriverEvents {
 public:
  virtual ~DriverEvents() = default;
  virtual void write(std::string_view bytes) = 0;
  virtual void close_input() = 0;
  virtual void session_started(std::string_view id) = 0;
  // A piece of the reply, as it is being written.
  virtual void streamed(std::string_view text) = 0;
  virtual void record(EntryKind kind, std::string text) = 0;
  virtual void end_turn(TurnEnd end) = 0;
};

// How to start a CLI. `files` appear read-only in /karsa/config.
struct Invocation {
  std::vector<std::string> command;
  std::vector<std::string> environment;
  std::map<std::string, std::string> files;
};

struct DriverSetup {
  const HarnessPlan& plan;
  std::string program;    // the CLI, as the sandbox sees it
  std::string directory;  // where it works
  std::string session;    // to resume; empty for a new one
};

class Driver {
 public:
  virtual ~Driver() = default;
  virtual Invocation invocation() const = 0;
  // Starts a turn or, in a long-lived CLI, steers the one under way. The turn ends only once every prompt has
  // been dealt with.
  virtual void prompt(const std::string& text) = 0;
  virtual void read(std::string_view output) = 0;
  // If the turn has not ended after one of these, it has failed.
  virtual void exited(const ExitStatus& /*status*/) {}
  virtual void stalled() {}
};

// Whether it takes turn after turn, and can be steered.
inline bool is_long_lived(Harness harness) {
  return harness == Harness::claude_code || harness == Harness::codex || harness == Harness::opencode ||
         harness == Harness::acp;
}

std::unique_ptr<Driver> make_driver(const DriverSetup& setup, DriverEvents& events);

std::unique_ptr<Driver> make_fn_driver(const DriverSetup& setup, DriverEvents& events);
std::unique_ptr<Driver> make_plain_driver(const DriverSetup& setup, DriverEvents& events);
std::unique_ptr<Driver> make_claude_code_driver(const DriverSetup& setup, DriverEvents& events);
std::unique_ptr<Driver> make_codex_driver(const DriverSetup& setup, DriverEvents& events);
std::unique_ptr<Driver> make_acp_driver(const DriverSetup& setup, DriverEvents& events);
std::unique_ptr<Driver> make_opencode_driver(const DriverSetup& setup, DriverEvents& events);

}  // namespace karsa
