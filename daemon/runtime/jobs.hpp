// Karsa's own commands, run in a sandbox under a service user. This is how the daemon reaches files that it
// cannot open or must not trust.
#pragma once

#include "features/runs/plan.hpp"
#include "runtime/context.hpp"

namespace karsa {

struct Job {
  std::string purpose;  // completes "could not ..."
  std::vector<std::string> command;
  std::vector<helper::Folder> folders;
  std::vector<std::string> environment;
  NetworkPolicy network;
  Duration time_limit = std::chrono::minutes(2);
  // On the loop's thread, with the total so far.
  std::function<void(size_t bytes)> on_download;
  // If set, it runs as this agent and in its sandbox, with nothing else.
  const Placement* as_agent = nullptr;
  // Its exit code 1 means that the caller's input is at fault, and what it printed says how.
  bool judges_input = false;
  std::string directory = "/tmp";
  std::vector<Toolchain> toolchains;
  AgentLimits limits;
  // If set, it is ended once this run has.
  RunId for_run;
  // If set, no more than about this much of its output is kept, and that from the end.
  size_t kept_end_bytes = 0;
};

struct JobEnd {
  std::string failure;  // empty if it succeeded
  std::optional<int> code;
  std::string output;
  std::string errors;
};

helper::Launch launch_for(const Context& context, const Job& job);

// These block, so never on the loop's thread.
JobEnd try_job(const Context& context, const Job& job);
// Returns the job's output, or throws with what it said went wrong.
std::string run_job(const Context& context, const Job& job);
// Removes a folder in Karsa's state, whatever a sandbox has left in it.
void remove_untrusted(const Context& context, const fs::path& folder);

}  // namespace karsa
