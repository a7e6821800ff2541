#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace karsa {

// Threads for work that blocks. They start when first needed; tasks must not throw.
class Workers {
 public:
  explicit Workers(size_t most) : most_(most) {}
  Workers(const Workers&) = delete;
  // Finishes what is queued.
  ~Workers();
  void run(std::function<void()> task);

 private:
  void work();

  size_t most_;
  size_t idle_ = 0;
  bool stopping_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::thread> threads_;
};

}  // namespace karsa
