#pragma once

#include <list>

#include "net/asio.hpp"
#include "runtime/gateway.hpp"

namespace karsa {

// One pass's time at a door. The connections made under it share it, and may outlive it.
class Visit {
 public:
  explicit Visit(Pass pass) : pass_(std::move(pass)) {}

  const Pass& pass() const { return pass_; }
  bool is_over() const { return over_; }
  // Once the visit is over, an observer that does nothing.
  TrafficObserver& observer() const;

  // While the result is held, the socket is closed when the visit ends or `allowed` turns false.
  [[nodiscard]] Watch tie(Socket& socket, std::function<bool(const NetworkPolicy&)> allowed = nullptr);
  // While the result is held, `report` gets a last word with the observer when the visit ends.
  [[nodiscard]] Watch before_end(std::function<void()> report);
  void change_policy(const NetworkPolicy& network);
  void end();

 private:
  struct Tie {
    Socket* socket;
    std::function<bool(const NetworkPolicy&)> allowed;
  };

  Pass pass_;
  bool over_ = false;
  std::list<Tie> ties_;
  std::list<std::function<void()>> last_reports_;
};

}  // namespace karsa
