#include "base/workers.hpp"

#include <algorithm>
#include <utility>

namespace karsa {

Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (auto& thread : threads_) thread.join();
}

void Workers::run(std::function<void()> task, std::string owner) {
  const std::lock_guard lock(mutex_);
  const bool may_start = served_.count(owner) < share_;
  tasks_.push_back({std::move(task), std::move(owner)});
  if (may_start && tasks_.size() > idle_ && threads_.size() < most_ && !stopping_)
    threads_.emplace_back([this] { work(); });
  wake_.notify_one();  // under the lock, since the task's end may lead to this object's
}

void Workers::work() {
  std::unique_lock lock(mutex_);
  for (;;) {
    auto next = tasks_.end();
    ++idle_;
    wake_.wait(lock, [&] {
      next = std::ranges::find_if(tasks_, [this](const Task& task) { return served_.count(task.owner) < share_; });
      return stopping_ || next != tasks_.end();
    });
    --idle_;
    if (next == tasks_.end()) return;
    auto run = std::move(next->run);
    const auto served = served_.insert(std::move(next->owner));
    tasks_.erase(next);
    lock.unlock();
    std::exchange(run, nullptr)();
    lock.lock();
    served_.erase(served);
  }
}

}  // namespace karsa
