#include "net/visit.hpp"

namespace karsa {

TrafficObserver& Visit::observer() const {
  static TrafficObserver nobody;
  return over_ || pass_.observer == nullptr ? nobody : *pass_.observer;
}

Watch Visit::tie(Socket& socket, std::function<bool(const NetworkPolicy&)> allowed) {
  if (over_ || (allowed && !allowed(pass_.network))) close_quietly(socket);
  const auto tie = ties_.insert(ties_.end(), {&socket, std::move(allowed)});
  return {nullptr, [this, tie](void*) { ties_.erase(tie); }};
}

Watch Visit::before_end(std::function<void()> report) {
  const auto held = last_reports_.insert(last_reports_.end(), std::move(report));
  return {nullptr, [this, held](void*) { last_reports_.erase(held); }};
}

void Visit::change_policy(const NetworkPolicy& network) {
  pass_.network = network;
  for (const auto& tie : ties_) {
    if (tie.allowed && !tie.allowed(network)) close_quietly(*tie.socket);
  }
}

void Visit::end() {
  for (const auto& report : last_reports_) report();
  over_ = true;
  for (const auto& tie : ties_) close_quietly(*tie.socket);
}

}  // namespace karsa
