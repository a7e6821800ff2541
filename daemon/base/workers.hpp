#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

namespace karsa {

// Threads for work that blocks. They start when first needed; tasks must not throw.
class Workers {
 public:
  // No one owner gets more than `share` of them, so that none can keep the others waiting.
  explicit Workers(size_t most, size_t share = SIZE_MAX) : most_(most), share_(share) {}
  Workers(const Workers&) = delete;
  // Finishes what is queued.
  ~Workers();
  void run(std::function<void()> task, std::string owner = "");

 private:
  struct Task {
    std::function<void()> run;
    std::string owner;
  };
  void work();

  size_t most_;
  size_t share_;
  size_t idle_ = 0;
  bool stopping_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Task> tasks_;
  std::multiset<std::string> served_;
  std::vector<std::thread> threads_;
};

}  // namespace karsa
