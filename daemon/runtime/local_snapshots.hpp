// The workers that keep the snapshots of each project folder and workspace. A place's requests are served in order.
#pragma once

#include "base/workers.hpp"
#include "features/undo/undo.hpp"
#include "runtime/worker_pool.hpp"

namespace karsa {

// `idle`: nothing of the run's can have written. `killed`: its processes may take a moment to go.
enum class RunEnding : uint8_t { idle, exited, killed };

class LocalSnapshots : public Snapshots {
 public:
  // On the loop's thread, with the worker's reply or else with why there is none.
  using Then = std::function<void(const json::value& reply, const std::string& failure)>;

  explicit LocalSnapshots(const Context& context) : context_(context), pool_(context) {}

  json::value ask(const SnapshotPlace& place, json::object request) override;

  // The rest is for the loop's thread.
  void open(const SnapshotPlace& place, const RunId& run, Then then);
  void close(const SnapshotPlace& place, const RunId& run, RunEnding ending, Then then);
  void handle(const Event& event) { pool_.handle(event); }
  // Gives the requests under way a moment to end.
  void finish(std::function<void()> then);

 private:
  void enqueue(const SnapshotPlace& place, json::object request, Duration delay, Then then);
  json::array open_runs(const SnapshotPlace& place);
  json::value exchange(const SnapshotPlace& place, json::object request);
  Sandbox start_worker(const SnapshotPlace& place, helper::Access access) const;

  const Context& context_;
  WorkerPool pool_;
  std::mutex mutex_;
  std::map<RunId, SnapshotPlace> open_;  // changed in the order of their place's requests
  size_t pending_ = 0;
  std::function<void()> when_finished_;
  Watch finish_deadline_;
  Workers queue_{32, 1};
};

}  // namespace karsa
