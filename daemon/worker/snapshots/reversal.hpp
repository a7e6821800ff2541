// Works out how to take changes back, given what the folder holds now. It gives up nothing of which the archive has
// no copy, so its work can be taken back in turn.
#pragma once

#include "worker/snapshots/archive.hpp"

namespace karsa::snapshots {

BOOST_DEFINE_ENUM_CLASS(Action, restore, remove, merge, chmod)

struct Step {
  std::string path;
  Action action;
  State current;
  State wanted;
};

struct Conflict {
  std::string path;
  std::string why;
};

struct Reversal {
  std::vector<Step> steps;  // sorted by path
  std::vector<Conflict> conflicts;
  std::vector<std::string> generated;  // folders that a tool made, which stay and are no conflict
};

// Merged text goes into the archive.
Reversal plan_reversal(Archive& archive, const Tree& now, const std::vector<Change>& changes);

}  // namespace karsa::snapshots
