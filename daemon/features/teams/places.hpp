// Where a team's agents work: in a workspace or, with an empty id, in the project's folder.
#pragma once

#include "api/call.hpp"
#include "store/documents.hpp"

namespace karsa {

// That of the caller's run; empty for a person.
WorkspaceId workspace_of_caller(const Call& call);
// Adds the run's agent to its workspace's `_workers`.
void note_worker(Transaction& tx, const Document& run);
// `{text, by, at}`, or null. An agent without the outside mark is not shown text that was written under it.
json::value progress_of(const Call& call, const WorkspaceId& workspace);
// Before a workspace is deleted: its agents go back to the project's folder, and its comments and its note go.
void leave_workspace(Transaction& tx, const Document& workspace);

}  // namespace karsa
