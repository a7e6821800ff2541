// Acts on what was committed: starts the runs that the store says are running, and ends those that are not.
// On the loop's thread only.
#pragma once

#include "runtime/exec_run.hpp"
#include "runtime/fn_run.hpp"
#include "runtime/turn.hpp"

namespace karsa {

class Runner {
 public:
  Runner(const Context& context, Tools& tools, Keyring& keyring, LocalSnapshots& snapshots)
      : context_(context),
        snapshots_(snapshots),
        models_(context, keyring),
        warm_(context),
        warm_fns_(context),
        supply_{warm_, launching_, tools, keyring},
        fn_supply_{warm_fns_, launching_, tools, keyring} {}

  void handle(const Event& event);
  // For a run that karsa/agent/exec has made.
  std::shared_ptr<ActiveRun> exec(const Document& run, std::vector<std::string> command, ExecRun::Callbacks callbacks);
  // Gives runs the drain time to finish, then ends every sandbox. The next start takes up what was cut off.
  void shut_down(std::function<void()> then);
  size_t running() const { return active_.size(); }

 private:
  void follow_runs(const Event& event);
  void follow_rights(const Event& event);
  void follow_secrets(const Event& event);
  void follow_logins(const Event& event);
  void start_run(const Document& run);
  void run_changed(const Document& run);
  void end_all();
  void apply_rights(const std::function<bool(const Placement&)>& affected);
  std::optional<Placement> current_placement(const Placement& held);
  NetworkPolicy network_under_mark(Placement held);

  const Context& context_;
  LocalSnapshots& snapshots_;
  Workers launching_{16};
  ModelChooser models_;
  WarmPool warm_;
  WarmPool warm_fns_;
  HarnessSupply supply_;
  HarnessSupply fn_supply_;
  std::map<RunId, std::shared_ptr<ActiveRun>> active_;
  std::set<RunId> marked_;  // those that got the mark after they began
  std::function<void()> when_stopped_;
  Watch drain_deadline_;
};

}  // namespace karsa
