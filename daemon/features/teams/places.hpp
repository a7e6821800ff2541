// Where a team's agents work: in a workspace or, with an empty id, in the project's folder.
#pragma once

#include "api/op.hpp"
#include "store/documents.hpp"

namespace karsa {

void declare_place_ops(Registry& registry);

// That of the caller's run; empty for a person.
WorkspaceId workspace_of_caller(const Call& call);
// The one that is named, or else the caller's.
WorkspaceId workspace_meant(const Call& call, const std::optional<std::string>& named);
// Where a turn works: in its task's workspace, where its team chat belongs, or else where its agent is.
WorkspaceId workspace_for_turn(Database& db, const Document& agent, const Document& turn);
// Empty for the project's folder.
std::string workspace_name(Database& db, const WorkspaceId& workspace);

// The chat in which a place's agents get their mail. It is made on first use.
ChatId team_chat(Transaction& tx, const ProjectId& project, const WorkspaceId& workspace);
bool is_team_chat(const Document& chat);
// Those who belong there or have worked there, and are not done.
std::vector<Document> agents_in(Database& db, const ProjectId& project, const WorkspaceId& workspace);

bool has_open_network(Database& db, const Document& agent);
// Keeps `_workers`, `_confined` and `_marked` of the run's workspace.
void note_worker(Transaction& tx, const Document& run);
// `{text, user_id, by, at}`, or null. An agent without the outside mark is not shown text that was written under it.
json::value progress_of(const Call& call, const WorkspaceId& workspace);
// That as the entry's `progress`, with its writer as `_authors`, so that the gate fences another agent's words.
void add_progress(const Call& call, const WorkspaceId& workspace, json::object& entry);
// Before a workspace is deleted: its agents go back to the project's folder, and its comments and its note go.
void leave_workspace(Transaction& tx, const Document& workspace);

}  // namespace karsa
