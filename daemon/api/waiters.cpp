#include "api/waiters.hpp"

namespace karsa {

void Waiters::park(Cursor seen, std::function<bool(const Event&)> is_news, Duration at_most,
                   std::function<void()> wake_up) {
  // The step's own commit may hold later writes.
  if (std::ranges::any_of(latest_, [&](const Event& event) { return event.cursor > seen && is_news(event); }))
    return wake_up();
  const auto waiter = waiting_.insert(waiting_.end(), {std::move(is_news), std::move(wake_up)});
  waiter->deadline = loop_.after(at_most, [this, waiter] { wake(waiter); });
}

void Waiters::hear(std::vector<Event> committed) {
  latest_ = std::move(committed);
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    if (const auto waiter = next++; std::ranges::any_of(latest_, waiter->is_news)) wake(waiter);
  }
}

void Waiters::wake(std::list<Waiter>::iterator waiter) {
  const auto wake_up = std::move(waiter->wake);
  waiting_.erase(waiter);
  wake_up();
}

}  // namespace karsa
