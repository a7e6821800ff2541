// Showing and taking back what a run changed in its folder.
#pragma once

#include "api/op.hpp"
#include "features/runs/plan.hpp"

namespace karsa {

// A workspace or, with an empty id, the project's folder.
struct SnapshotPlace {
  ProjectId project;
  WorkspaceId workspace;
  SharedFolder project_folder;
  bool operator==(const SnapshotPlace&) const = default;
};

// Where a run works, if it may write there.
std::optional<SnapshotPlace> writable_place_of(const Placement& placement);

void declare_undo_ops(Registry& registry);

}  // namespace karsa
