#include "runtime/service_manager.hpp"

#include <systemd/sd-daemon.h>

namespace karsa {

void ServiceManager::ready() {
  send_status();
  ::sd_notify(0, "READY=1");
  uint64_t microseconds = 0;
  if (::sd_watchdog_enabled(0, &microseconds) > 0)
    feed_watchdog(std::chrono::floor<Duration>(std::chrono::microseconds(microseconds / 3)));
}

void ServiceManager::report(size_t running) {
  if (std::exchange(running_, running) != running) send_status();
}

void ServiceManager::stopping() {
  stopping_ = true;
  ::sd_notify(0, "STOPPING=1");
  send_status();
}

// It passes through both the loop and the writer, so that either one being stuck is noticed.
void ServiceManager::feed_watchdog(Duration interval) {
  store_.write([](Transaction& /*tx*/) {},
               [](const std::exception_ptr& /*a full disk is no hang*/) { ::sd_notify(0, "WATCHDOG=1"); });
  watchdog_ = loop_.after(interval, [this, interval] { feed_watchdog(interval); });
}

void ServiceManager::send_status() const {
  const auto work = running_ == 0 ? "no run" : running_ == 1 ? "1 run" : fmt::format("{} runs", running_);
  ::sd_notify(0, fmt::format("STATUS={}, {} under way", stopping_ ? "Stopping" : "Ready", work).c_str());
}

}  // namespace karsa
