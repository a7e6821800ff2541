// Calls that wait for an event. On the loop's thread only.
#pragma once

#include <list>

#include "base/loop.hpp"
#include "store/events.hpp"

namespace karsa {

class Waiters {
 public:
  explicit Waiters(Loop& loop) : loop_(loop) {}
  Loop& loop() const { return loop_; }

  // For a step that has just committed, and had seen the log up to `seen`. `wake` runs once.
  void park(Cursor seen, std::function<bool(const Event&)> is_news, Duration at_most, std::function<void()> wake_up);
  void hear(std::vector<Event> committed);

 private:
  struct Waiter {
    std::function<bool(const Event&)> is_news;
    std::function<void()> wake;
    Watch deadline;
  };
  void wake(std::list<Waiter>::iterator waiter);

  Loop& loop_;
  std::list<Waiter> waiting_;
  std::vector<Event> latest_;
};

}  // namespace karsa
