#include "features/teams/places.hpp"

#include "features/runs/runs.hpp"

namespace karsa {

WorkspaceId workspace_of_caller(const Call& call) {
  const auto run = find_document(call.tx.db, call.caller.run.str());
  return run ? WorkspaceId((*run)["workspace_id"].text()) : WorkspaceId();
}

void note_worker(Transaction& tx, const Document& run) {
  auto workspace = find_document(tx.db, run["workspace_id"].text());
  if (!workspace) return;
  const auto before = workspace->frontmatter;
  auto workers = (*workspace)["_workers"].strings();
  std::erase(workers, run["user_id"].text());
  workers.push_back(run["user_id"].string());
  workspace->frontmatter["_workers"] = json::array(workers.begin(), workers.end());
  if (cause_of(run).outside) workspace->frontmatter["_marked"] = true;
  if (workspace->frontmatter != before) save_document(tx, *workspace);
}

json::value progress_of(const Call& /*call*/, const WorkspaceId& /*workspace*/) { return nullptr; }

void leave_workspace(Transaction& /*tx*/, const Document& /*workspace*/) {}

}  // namespace karsa
