#include "runtime/warm_pool.hpp"

#include <fstream>

#include "base/log.hpp"

namespace karsa {
namespace {

// The kernel tells only privileged programs about memory pressure, so this looks, and only while something is warm.
constexpr Duration kFirstMemoryCheck = std::chrono::seconds(1);
constexpr Duration kMemoryCheckInterval = std::chrono::seconds(15);

uint64_t available_memory_mb() {
  std::ifstream info("/proc/meminfo");
  std::string name;
  for (uint64_t kilobytes = 0; info >> name >> kilobytes; info.ignore(8, '\n')) {
    if (name == "MemAvailable:") return kilobytes / 1024;
  }
  return UINT64_MAX;
}

}  // namespace

void WarmPool::park(std::shared_ptr<LiveHarness> harness) {
  const auto parked = parked_.insert(parked_.end(), {std::move(harness), nullptr});
  parked->idle_timer = context_.loop.after(context_.settings.idle_time, [this, parked] { stop(parked); });
  if (!memory_check_) memory_check_ = context_.loop.after(kFirstMemoryCheck, [this] { relieve_memory(); });
}

std::shared_ptr<LiveHarness> WarmPool::take(const std::function<bool(const HarnessPlan&)>& fits) {
  const auto found = std::ranges::find_if(parked_, [&](const Parked& parked) { return fits(parked.harness->plan()); });
  if (found == parked_.end()) return nullptr;
  auto harness = std::move(found->harness);
  parked_.erase(found);
  return harness;
}

void WarmPool::kill_if(const std::function<bool(const Placement&)>& outdated) {
  parked_.remove_if([&](const Parked& parked) { return outdated(parked.harness->plan().placement); });
}

void WarmPool::stop(std::list<Parked>::iterator parked) {
  parked->harness->stop(nullptr);
  parked_.erase(parked);
}

void WarmPool::keep_at_most(size_t count) {
  while (parked_.size() > count) stop(parked_.begin());
}

void WarmPool::relieve_memory() {
  memory_check_ = nullptr;
  if (parked_.empty()) return;
  const bool is_short = available_memory_mb() < context_.settings.min_free_memory_mb;
  if (is_short) {
    log(Severity::info, "memory is short; stopping the harness that has been idle longest");
    stop(parked_.begin());
  }
  memory_check_ =
      context_.loop.after(is_short ? kFirstMemoryCheck : kMemoryCheckInterval, [this] { relieve_memory(); });
}

void WarmPool::stop_all(const std::function<void()>& then) {
  // Its deleter runs when the last harness has let go of it.
  const std::shared_ptr<void> all_stopped(nullptr, [then](void*) { then(); });
  for (const auto& parked : std::exchange(parked_, {})) parked.harness->stop([all_stopped] {});
}

}  // namespace karsa
