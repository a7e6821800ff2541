// The database's threads: one writer that commits in groups, and readers on connections of their own.
#pragma once

#include "base/workers.hpp"
#include "store/events.hpp"

namespace karsa {

class Store {
 public:
  using Work = std::function<void(Transaction&)>;
  // Runs on one of the store's threads, with null or with what the work or its commit threw.
  using Done = std::function<void(std::exception_ptr)>;
  using Listener = std::function<void(std::vector<Event>)>;

  Store(fs::path file, Clock clock);

  // Set before the first write. It hears of a commit's events before any `done` of that commit runs.
  void on_commit(Listener listener) { listener_ = std::move(listener); }
  // Set before the first write. It follows each write's work, and shares its fate.
  void after_each_write(Work work) { follow_up_ = std::move(work); }

  // Writes take effect in the order of these calls, and `done` follows the sync to disk.
  void write(Work work, Done done);
  void write_and_wait(Work work);
  void read(Work work, Done done, const UserId& reader);
  // On the calling thread, for reads that are known to be short.
  void read_here(const Work& work);

 private:
  struct Write {
    Work work;
    Done done;
    std::exception_ptr failure;
  };

  void commit_waiting();
  std::vector<Event> apply(std::vector<Write>& group);

  fs::path file_;
  Clock clock_;
  Listener listener_;
  Work follow_up_;
  Database writer_;
  std::mutex mutex_;
  std::vector<Write> waiting_;
  std::vector<std::unique_ptr<Database>> idle_readers_;
  Workers write_thread_{1};
  Workers read_threads_{8, 2};
};

}  // namespace karsa
