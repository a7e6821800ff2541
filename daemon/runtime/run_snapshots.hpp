// The snapshots before and after one run. One that fails does not fail the run. On the loop's thread only.
#pragma once

#include "runtime/local_snapshots.hpp"
#include "runtime/recorder.hpp"

namespace karsa {

class RunSnapshots {
 public:
  RunSnapshots(LocalSnapshots& snapshots, RunId run, Recorder& recorder)
      : snapshots_(snapshots), run_(std::move(run)), recorder_(recorder) {}

  // Only the first call counts. `owner` holds this object, and is kept until the snapshot is done.
  void take_first(const Placement& placement, std::shared_ptr<void> owner);
  bool is_taking_first() const { return is_taking_first_; }
  void after_first(std::function<void()> then);
  // Takes the last snapshot, and then has the recorder write the run's end. `then` must hold this object's owner.
  void finish(RunEnding ending, Outcome outcome, std::function<void()> then);

 private:
  void note(JsonView changes, const std::string& failure);

  LocalSnapshots& snapshots_;
  RunId run_;
  Recorder& recorder_;
  std::optional<SnapshotPlace> place_;
  bool is_taking_first_ = false;
  std::string first_failure_;
  std::vector<std::function<void()>> waiting_;
};

}  // namespace karsa
