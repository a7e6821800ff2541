// Takes snapshots. It remembers the last, so the next costs a walk and a read of what has changed.
#pragma once

#include "worker/snapshots/archive.hpp"
#include "worker/snapshots/walk.hpp"

namespace karsa::snapshots {

class Camera {
 public:
  Camera(const Folder& folder, Archive& archive, const Limits& limits)
      : folder_(folder), archive_(archive), limits_(limits) {}

  Generation take();
  // As of the last snapshot.
  const Tree& tree() const { return tree_; }

 private:
  void record(std::vector<Sighting> sightings, Instant began);
  void copy_all(std::vector<Sighting>& sightings);
  void copy(int parent, const std::string& name, Entry& entry);

  const Folder& folder_;
  Archive& archive_;
  Limits limits_;
  Tree tree_;
  bool is_tree_current_ = false;
  int64_t room_ = 0;
};

}  // namespace karsa::snapshots
