// What systemd is told: readiness, a line of status, and that the daemon is alive. Without systemd it does nothing.
#pragma once

#include "base/loop.hpp"
#include "store/store.hpp"

namespace karsa {

class ServiceManager {
 public:
  ServiceManager(Loop& loop, Store& store) : loop_(loop), store_(store) {}

  void ready();
  void report(size_t running);
  void stopping();

 private:
  void feed_watchdog(Duration interval);
  void send_status() const;

  Loop& loop_;
  Store& store_;
  size_t running_ = 0;
  bool stopping_ = false;
  Watch watchdog_;
};

}  // namespace karsa
