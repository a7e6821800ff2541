// `karsa agent exec`: a person's command in a sandbox of an agent's. Or its harness's login.
// The caller carries its streams.
#pragma once

#include "runtime/active_run.hpp"
#include "runtime/recorder.hpp"
#include "runtime/run_snapshots.hpp"
#include "runtime/tools.hpp"

namespace karsa {

class ExecRun : public ActiveRun, private TrafficObserver, public std::enable_shared_from_this<ExecRun> {
 public:
  struct Callbacks {
    std::function<void(Fd input, Fd output, Fd errors)> started;
    // Once, with the command's exit code, or else with why there is none.
    std::function<void(std::optional<int> code, const std::string& reason)> ended;
  };

  ExecRun(const Context& context, Tools& tools, LocalSnapshots& snapshots, const Document& run, Callbacks callbacks);
  void start(Workers& launching, std::vector<std::string> command);

  const Placement& placement() const override { return placement_; }
  void change_policy(const NetworkPolicy& network) override;
  void abort(RunStatus status, const std::string& reason) override { finish({status, reason}, std::nullopt); }

 private:
  void connected(const Destination& destination) override { recorder_.add_host(destination); }
  void blocked(const Block& block) override { recorder_.add_block(block); }
  void launch(Workers& launching, std::vector<std::string> command);
  void begin(Sandbox sandbox);
  void finish(const Outcome& outcome, std::optional<int> code);
  void once_stored(std::function<void()> then);

  const Context& context_;
  Tools& tools_;
  RunId run_;
  Recorder recorder_;
  RunSnapshots snapshots_;
  Callbacks callbacks_;
  Placement placement_;
  std::optional<HarnessPlan> login_;
  Sandbox sandbox_;
  std::unique_ptr<Door> door_;
  Watch exit_watch_;
  bool has_launched_ = false;
  bool finished_ = false;
};

}  // namespace karsa
