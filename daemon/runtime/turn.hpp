// One turn of an agent in a chat, from finding it a harness to writing the outcome. However it goes wrong,
// it ends within a bounded time, and says why.
#pragma once

#include "runtime/active_run.hpp"
#include "runtime/provider_watch.hpp"
#include "runtime/recorder.hpp"
#include "runtime/warm_pool.hpp"

namespace karsa {

// Where turns get their harnesses.
struct HarnessSupply {
  WarmPool& warm;
  Workers& launching;
  Tools& tools;
  Keyring& keyring;
};

class Turn : public ActiveRun, private HarnessObserver, public std::enable_shared_from_this<Turn> {
 public:
  Turn(const Context& context, HarnessSupply supply, const Document& run);
  void start();

  const Placement& placement() const override { return plan_.harness.placement; }
  void change_policy(const NetworkPolicy& network) override;
  void steer() override;
  void abort(RunStatus status, const std::string& reason) override { finish({status, reason}); }

 private:
  void harness_active() override { last_activity_ = std::chrono::steady_clock::now(); }
  void session_started(std::string_view id) override;
  void streamed(std::string_view text) override;
  void record(EntryKind kind, std::string text) override;
  void turn_ended(TurnEnd end) override;
  void connected(const Destination& destination) override;
  void blocked(const std::string& reason) override { record(EntryKind::notice, reason); }
  void downloaded(size_t /*bytes*/) override { harness_active(); }
  void model_replied(const Tokens& added) override;
  void model_failed(const ProviderFault& fault) override;

  void launch();
  void begin(std::shared_ptr<LiveHarness> harness);
  void start_afresh(const TurnEnd& end);
  void watch_for_stall();
  void fail_with(const std::string& cause);
  void finish(Outcome outcome);

  const Context& context_;
  HarnessSupply supply_;
  RunId run_;
  Recorder recorder_;
  TurnPlan plan_;
  std::optional<NetworkPolicy> changed_policy_;
  std::shared_ptr<LiveHarness> harness_;
  ProviderWatch provider_;
  std::chrono::steady_clock::time_point last_activity_;
  Watch stall_timer_;
  bool started_afresh_ = false;
  bool finished_ = false;
};

}  // namespace karsa
