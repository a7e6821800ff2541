// One call of a fn, in a warm process where there is one. However the fn misbehaves, it fails alone.
#pragma once

#include "runtime/active_run.hpp"
#include "runtime/harness_supply.hpp"
#include "runtime/recorder.hpp"

namespace karsa {

class FnRun : public ActiveRun, private HarnessObserver, public std::enable_shared_from_this<FnRun> {
 public:
  FnRun(const Context& context, HarnessSupply supply, const Document& run);

  void start(const Document& run);

  const Placement& placement() const override { return plan_.placement; }
  void change_policy(const NetworkPolicy& network) override;
  void abort(RunStatus status, const std::string& reason) override { finish({status, reason}); }
  void marked() override { was_marked_midway_ = !plan_.placement.is_marked; }

 private:
  void record(EntryKind kind, std::string text) override;
  void turn_ended(TurnEnd end) override;
  void connected(const Destination& destination) override { recorder_.add_host(destination); }
  void blocked(const Block& block) override { recorder_.add_block(block); }

  void begin(std::shared_ptr<LiveHarness> harness);
  void close_line();
  void finish(const Outcome& outcome, bool stays_warm = false);

  const Context& context_;
  HarnessSupply supply_;
  RunId run_;
  Recorder recorder_;
  HarnessPlan plan_;
  std::string input_;
  std::string open_line_;
  std::shared_ptr<LiveHarness> harness_;
  Watch deadline_;
  bool finished_ = false;
  bool was_marked_midway_ = false;
};

}  // namespace karsa
