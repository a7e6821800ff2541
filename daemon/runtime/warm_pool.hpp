// Harnesses between turns. Each is stopped when it has been idle too long, or when memory is short.
#pragma once

#include <list>

#include "runtime/live_harness.hpp"

namespace karsa {

class WarmPool {
 public:
  explicit WarmPool(const Context& context) : context_(context) {}

  void park(std::shared_ptr<LiveHarness> harness);
  // The first that fits, or null.
  std::shared_ptr<LiveHarness> take(const std::function<bool(const HarnessPlan&)>& fits);
  void kill_if(const std::function<bool(const Placement&)>& outdated);
  void keep_at_most(size_t count);
  // Stops the one that has waited longest, if memory is short.
  void relieve_memory();
  void stop_all(const std::function<void()>& then);

 private:
  struct Parked {
    std::shared_ptr<LiveHarness> harness;
    Watch idle_timer;
  };
  void stop(std::list<Parked>::iterator parked);

  const Context& context_;
  std::list<Parked> parked_;  // oldest first
  Watch memory_check_;
};

}  // namespace karsa
