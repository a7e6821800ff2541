// One harness process in its sandbox. It serves one conversation, one turn at a time, and between turns it
// is cut off from everything.
#pragma once

#include "runtime/drivers/driver.hpp"
#include "runtime/process.hpp"
#include "runtime/tools.hpp"

namespace karsa {

// What a turn hears from its harness.
class HarnessObserver : public TrafficObserver {
 public:
  virtual void harness_active() {}
  virtual void session_started(std::string_view /*id*/) {}
  virtual void streamed(std::string_view /*text*/) {}
  virtual void record(EntryKind kind, std::string text) = 0;
  virtual void turn_ended(TurnEnd end) = 0;
};

class LiveHarness : private DriverEvents, public std::enable_shared_from_this<LiveHarness> {
 public:
  LiveHarness(const Context& context, HarnessPlan plan, std::string session);

  // Fetches the key and the CLI and starts the sandbox. Blocks, so not on the loop's thread.
  void launch(Tools& tools, Keyring& keyring);

  // The rest is for the loop's thread. The observer is heard until `detach`.
  void attach(HarnessObserver& observer, const RunId& run);
  void detach();
  void prompt(const std::string& text) { driver_->prompt(text); }
  void change_policy(const NetworkPolicy& network) { door_->change_policy(with_login_hosts(network)); }
  // Gives the driver a last chance to end the turn.
  void stalled() { driver_->stalled(); }
  // Lets it save its session and leave, and kills it if it does not.
  void stop(std::function<void()> then);
  void kill();

  const HarnessPlan& plan() const { return plan_; }
  bool is_alive() const { return process_ != nullptr; }
  bool can_serve(const TurnPlan& turn) const { return is_alive() && turn.harness == plan_ && turn.session == session_; }

 private:
  void write(std::string_view bytes) override;
  void close_input() override;
  void session_started(std::string_view id) override;
  void streamed(std::string_view text) override;
  void record(EntryKind kind, std::string text) override;
  void end_turn(TurnEnd end) override;

  NetworkPolicy with_login_hosts(NetworkPolicy network) const;
  void start_watching();
  void read_errors(std::string_view chunk);
  void exited(const ExitStatus& status);

  const Context& context_;
  HarnessPlan plan_;
  std::string session_;
  std::optional<ModelRoute> model_;
  std::unique_ptr<Driver> driver_;
  std::optional<LaunchFolder> config_;
  Sandbox launched_;
  std::shared_ptr<Process> process_;
  std::unique_ptr<Door> door_;
  HarnessObserver* observer_ = nullptr;
  std::string last_errors_;
  std::function<void()> when_stopped_;
  Watch stop_deadline_;
};

}  // namespace karsa
