// A turn's model requests: each is cleared against its budgets before it goes out, and settled when it ends.
#pragma once

#include "features/usage/budgets.hpp"
#include "runtime/gateway.hpp"
#include "runtime/recorder.hpp"

namespace karsa {

class Metering {
 public:
  Metering(RunId run, Recorder& recorder, Loop& loop) : run_(std::move(run)), recorder_(recorder), loop_(loop) {}
  Metering(const Metering&) = delete;
  ~Metering() { stop(); }

  void start(const TurnPlan& plan);
  void clear(const Tokens& at_most, TrafficObserver::Cleared then);
  void add(Ticket ticket, const Tokens& added);
  void settle(Ticket ticket);
  // Some reservation has ended, so those that wait may now fit.
  void ask_again();
  // Settles what is under way, and turns away what waits.
  void stop();

 private:
  struct Request {
    Tokens at_most;
    TrafficObserver::Cleared then;  // null once it has gone out
    Tokens used;
    bool is_waiting = false;
    bool may_fit_now = false;  // a reservation has ended since it asked
  };
  using Requests = std::map<Ticket, Request>;

  void ask(Ticket ticket);
  void answered(Ticket ticket, Clearance clearance);

  RunId run_;
  Recorder& recorder_;
  Loop& loop_;
  SecretId key_;
  std::optional<Price> price_;
  int64_t tickets_ = 0;
  std::shared_ptr<Requests> requests_ = std::make_shared<Requests>();
};

}  // namespace karsa
