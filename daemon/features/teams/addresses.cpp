#include "features/teams/addresses.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/apps/apps.hpp"
#include "features/teams/places.hpp"
#include "features/teams/roster.hpp"
#include "features/workspaces/workspaces.hpp"

namespace karsa {
namespace {

using Agents = std::vector<Document>;

Agents those(Agents agents, const std::function<bool(const Document&)>& fits) {
  std::erase_if(agents, std::not_fn(fits));
  return agents;
}

Agents working_in(const Agents& agents, const WorkspaceId& workspace) {
  return those(agents, [&](const Document& agent) { return agent["workspace_id"].text() == workspace.str(); });
}

Agents called(const Call& call, const std::string& name, const std::optional<WorkspaceId>& place) {
  auto& db = call.tx.db;
  const auto others = those(list_documents(db, {in_collection(call.project, "user")}), [&](const Document& agent) {
    return !is_done(agent) && agent.id != call.caller.user.str() &&
           (!place || agent["workspace_id"].text() == place->str());
  });
  auto named = those(others, [&](const Document& agent) { return agent.slug() == name || agent["role"] == name; });
  if (!named.empty()) return named;
  if (name == "idle") {
    const Roster roster(call.tx, call.project);
    return those(others, [&](const Document& agent) {
      return roster.state_of(agent) == AgentState::idle && !runs_commands(db, agent);
    });
  }
  return those(others, [&](const Document& agent) {
    const auto app = app_with_wake(db, call.project, agent["wake"].text());
    return app.slug() == name || app["package"] == name;
  });
}

Recipients only(const Call& call, Document user, const std::optional<WorkspaceId>& named = std::nullopt) {
  if (user.id == call.caller.user.str())
    fail(Reason::invalid, "that is your own address; for later work of your own, create a task");
  if (is_done(user))
    fail(Reason::conflict, "@{} is done, and takes no more messages; `karsa agent spawn` starts another", user.slug());
  auto place = named.value_or(WorkspaceId(user["workspace_id"].text()));
  // A command runs where its sender works, and not in the owner's checkout.
  if (!place && runs_commands(call.tx.db, user)) place = workspace_of_caller(call);
  return {call.project, {std::move(user)}, std::move(place)};
}

[[noreturn]] void refuse_as_ambiguous(const Call& call, std::string_view address, const Agents& agents) {
  constexpr size_t kMaxNamed = 20;
  std::vector<std::string> candidates;
  for (const auto& agent : std::span(agents).first(std::min(agents.size(), kMaxNamed))) {
    const auto place = workspace_name(call.tx.db, WorkspaceId(agent["workspace_id"].text()));
    candidates.push_back(fmt::format("@{}{}{} ({})", agent.slug(), place.empty() ? "" : ".", place, agent.id));
  }
  fail(Reason::conflict, "{} fits {} agents; choose one of {}", address, agents.size(), fmt::join(candidates, ", "));
}

}  // namespace

Recipients resolve_address(const Call& call, std::string_view address) {
  address = trim(address);
  const auto dot = std::min(address.find('.'), address.size());
  const auto name = to_lower(address.substr(0, dot).substr(address.starts_with('@') ? 1 : 0));
  std::optional<WorkspaceId> place;
  if (dot < address.size()) place = WorkspaceId(workspaces().find(call, address.substr(dot + 1)).id);
  // A spawned agent's handle is its role, which others may have too.
  auto exact = resolve_document(call.tx.db, users().visible(call), name);
  const bool is_unique = exact && (exact->slug() != name || (*exact)["role"] != name);
  if (is_unique && !place) return only(call, *exact);

  auto found = called(call, name, place);
  if (auto near = working_in(found, workspace_of_caller(call));
      !near.empty() && (!call.caller.is_person() || name == "idle"))
    found = std::move(near);
  if (exact && (found.empty() || std::ranges::contains(found, exact->id, &Document::id)) && (place || found.empty()))
    return only(call, *exact, place);
  if (found.empty())
    fail(Reason::not_found, "{} fits nobody{}; `karsa agent list` shows who is here", excerpt(address, 60),
         name == "idle" ? " now" : "");
  if (found.size() > 1 && name != "idle") refuse_as_ambiguous(call, address, found);
  return only(call, found.front());
}

}  // namespace karsa
