#include "runtime/metering.hpp"

#include "api/gate.hpp"

namespace karsa {

void Metering::start(const TurnPlan& plan) {
  key_ = plan.harness.key;
  price_ = plan.price;
}

void Metering::clear(const Tokens& at_most, TrafficObserver::Cleared then) {
  const Ticket ticket{++tickets_};
  requests_->emplace(ticket, Request{at_most, std::move(then)});
  ask(ticket);
}

// In one commit with what the run has used so far.
void Metering::ask(Ticket ticket) {
  auto& request = requests_->at(ticket);
  request.is_waiting = request.may_fit_now = false;
  const auto clearance = std::make_shared<Clearance>();
  recorder_.flush(
      [clearance, run = run_, ticket, key = key_, at_most = amount_of(request.at_most, price_)](Transaction& tx) {
        *clearance = clear_request(tx, run, static_cast<int64_t>(ticket), key, at_most);
      },
      [this, &loop = loop_, alive = std::weak_ptr(requests_), ticket, clearance](const std::exception_ptr& failure) {
        loop.post([this, alive, ticket, answer = failure ? Clearance::stop : *clearance] {
          if (!alive.expired()) answered(ticket, answer);
        });
      });
}

void Metering::answered(Ticket ticket, Clearance clearance) {
  const auto request = requests_->find(ticket);
  if (request == requests_->end()) {
    // Its harness has gone meanwhile, and the run goes on with another.
    if (clearance == Clearance::go) recorder_.report().settled[static_cast<int64_t>(ticket)] = {};
    return;
  }
  if (clearance == Clearance::wait && request->second.may_fit_now) return ask(ticket);
  request->second.is_waiting = clearance == Clearance::wait;
  if (clearance != Clearance::wait)
    std::exchange(request->second.then, nullptr)(clearance == Clearance::go ? ticket : Ticket{});
}

void Metering::add(Ticket ticket, const Tokens& added) {
  const auto request = requests_->find(ticket);
  if (request == requests_->end() || added == Tokens{}) return;
  auto& report = recorder_.report();
  request->second.used = request->second.used + added;
  report.tokens = report.tokens + added;
  report.price = price_;
  report.context_tokens = request->second.used.total();
}

void Metering::settle(Ticket ticket) {
  auto request = requests_->extract(ticket);
  if (!request) return;
  if (request.mapped().then) return request.mapped().then(Ticket{});

  auto& report = recorder_.report();
  report.settled[static_cast<int64_t>(ticket)] = request.mapped().used;
  report.price = price_;
}

void Metering::ask_again() {
  for (auto& [ticket, request] : *requests_) {
    request.may_fit_now = true;
    if (request.is_waiting) ask(ticket);
  }
}

void Metering::stop() {
  while (!requests_->empty()) settle(requests_->begin()->first);
}

}  // namespace karsa
