// Who is in a project, and what each is doing.
#pragma once

#include <set>

#include "features/agents/agents.hpp"

namespace karsa {

void declare_roster_ops(Registry& registry);

// As of one moment. Making it takes a few queries, however many agents there are.
class Roster {
 public:
  Roster(Transaction& tx, const ProjectId& project);
  AgentState state_of(const Document& agent) const;
  // `{id, handle, role, state, app, workspace, progress, unread, oriented}`.
  json::object entry_of(const Call& call, const Document& agent) const;

 private:
  bool is_paused_;
  std::map<std::string, Document, std::less<>> apps_by_wake_;
  std::map<std::string, WorkspaceId> at_work_;
  std::set<std::string> listening_, waiting_, woken_;
};

}  // namespace karsa
