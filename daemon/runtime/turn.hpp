// One turn of an agent in a chat or on a task, from finding it a harness to writing the outcome. However it goes wrong,
// it ends within a bounded time, and says why.
#pragma once

#include "base/known_secrets.hpp"
#include "runtime/active_run.hpp"
#include "runtime/harness_supply.hpp"
#include "runtime/metering.hpp"
#include "runtime/model_chooser.hpp"
#include "runtime/provider_watch.hpp"
#include "runtime/recorder.hpp"
#include "runtime/run_snapshots.hpp"

namespace karsa {

class Turn : public ActiveRun, private HarnessObserver, public std::enable_shared_from_this<Turn> {
 public:
  Turn(const Context& context, HarnessSupply supply, ModelChooser& models, LocalSnapshots& snapshots,
       const Document& run);
  void start();

  const Placement& placement() const override { return plan_.harness.placement; }
  void change_policy(const NetworkPolicy& network) override;
  void steer() override;
  void marked() override;
  void secrets_changed() override;
  void budget_freed() override { metering_.ask_again(); }
  void abort(RunStatus status, const std::string& reason) override { finish({status, reason}); }

 private:
  void harness_active() override { last_activity_ = std::chrono::steady_clock::now(); }
  void session_started(std::string_view id) override;
  void streamed(std::string_view text) override;
  void record(EntryKind kind, std::string text) override;
  void turn_ended(TurnEnd end) override;
  void connected(const Destination& destination) override;
  void blocked(const Block& block) override { recorder_.add_block(block); }
  void downloaded(size_t /*bytes*/) override { harness_active(); }
  void model_asked(const Tokens& at_most, Cleared then) override { metering_.clear(at_most, std::move(then)); }
  void model_answering(std::function<void()> then) override;
  void model_replied(Ticket ticket, const Tokens& added) override;
  void model_finished(Ticket ticket) override { metering_.settle(ticket); }
  void model_failed(const ProviderFault& fault) override;

  // Goes on, at once if it can, unless the turn ends for want of a plan.
  void plan(std::function<void()> then);
  void use_model(const std::string& model);
  void find_harness();
  void wait_for_login();
  void pass_on(std::string text);
  void pass_on_what_is_held();
  void add_entry(EntryKind kind, std::string text);
  void let_go_of_harness();
  void replied(std::string text);
  void launch();
  void launch_now();
  void begin(std::shared_ptr<LiveHarness> harness);
  void start_afresh(const TurnEnd& end);
  void watch_for_stall();
  void fail_with(const std::string& cause);
  void finish(Outcome outcome);

  const Context& context_;
  HarnessSupply supply_;
  ModelChooser& models_;
  RunId run_;
  Recorder recorder_;
  Metering metering_;
  RunSnapshots snapshots_;
  TurnPlan plan_;
  std::optional<NetworkPolicy> changed_policy_;
  std::shared_ptr<LiveHarness> harness_;
  ProviderWatch provider_;
  StreamMask stream_mask_;
  StreamMask errors_mask_;  // of a command's standard error
  std::chrono::steady_clock::time_point last_activity_;
  Watch stall_timer_;
  std::optional<std::string> reply_to_check_;  // set while the task's check runs
  int launches_ = 0;
  bool started_afresh_ = false;
  bool has_begun_ = false;
  bool has_used_tools_ = false;
  bool finished_ = false;
};

}  // namespace karsa
