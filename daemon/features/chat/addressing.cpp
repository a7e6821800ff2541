#include "features/chat/addressing.hpp"

#include <fmt/format.h>

#include "features/agents/agents.hpp"
#include "features/automation/dispatch.hpp"
#include "features/chat/mentions.hpp"
#include "features/collections/defaults.hpp"
#include "features/runs/queue.hpp"
#include "features/runs/turns.hpp"

namespace karsa {
namespace {

std::string how_to_address(const Call& call) {
  std::vector<std::string> handles;
  for (const auto& agent : list_documents(call.tx.db, {.where = in_collection(call.project, "user"), .limit = 10})) {
    handles.push_back("@" + agent.slug());
  }
  if (handles.empty())
    return "Nobody was woken: this project has no agent yet. Add one with `karsa app install claude-code`.";
  return fmt::format(
      "Nobody was woken: this project has no default responder. Start the message with an agent's handle ({}), "
      "or get a default responder with `karsa app install claude-code` or `karsa agent default @AGENT`.",
      fmt::join(handles, ", "));
}

void add_mentioned(const Call& call, std::string_view text, Addressees& found) {
  const auto leading = leading_mentions(text);
  for (const auto& handle : mentions_in(text)) {
    auto agent = resolve_document(call.tx.db, in_collection(call.project, "user"), handle);
    if (!agent && std::ranges::contains(leading, handle) &&
        !resolve_document(call.tx.db, users().visible(call), handle)) {
      found.explanation += fmt::format("There is no @{} in this project. ", handle);
    }
    if (!agent) continue;
    // Talk about @shell must not run as a command.
    if (!std::ranges::contains(leading, handle) && runs_commands(call.tx.db, *agent)) {
      found.explanation += fmt::format("@{0} was not woken: it runs only a message that starts with @{0}. ", handle);
    } else {
      found.agents.push_back(std::move(*agent));
    }
  }
}

}  // namespace

Addressees find_addressees(const Call& call, Document message) {
  const auto to = message["to"].items();
  Addressees found;
  for (const JsonView reference : to) {
    auto agent = find_agent(call, reference.text());
    if (!std::ranges::contains(found.agents, agent.id, &Document::id)) found.agents.push_back(std::move(agent));
  }
  if (to.empty()) add_mentioned(call, message.body, found);
  const auto woken_if_sent_to = [&](const std::vector<Document>& agents) {
    json::array ids;
    for (const auto& agent : agents) ids.emplace_back(agent.id);
    message.frontmatter["to"] = std::move(ids);
    return agents_woken_by(call.tx.db, message);
  };
  auto woken = woken_if_sent_to(found.agents);
  if (found.agents.empty() && woken.empty()) {
    if (const auto responder = holder_of(call.tx.db, call.project, kDefaultResponder)) {
      found.agents.push_back(get_document(call.tx.db, responder.str()));
      woken = woken_if_sent_to(found.agents);
    } else {
      found.explanation += how_to_address(call);
    }
  }
  std::erase_if(found.agents, [&](const Document& agent) {
    if (std::erase_if(woken, [&](const Document& one) { return one.id == agent.id; }) > 0) return false;
    found.explanation += fmt::format(
        "@{} was not woken: its chat subscriber is paused, or does not match this; see `karsa subscriber list`. ",
        agent.slug());
    return true;
  });
  std::ranges::move(woken, std::back_inserter(found.agents));
  for (const auto& agent : found.agents) {
    if (agent["_state"])
      found.explanation += fmt::format("@{0} is {1}, so this waits for `karsa agent start @{0}`. ", agent.slug(),
                                       agent["_state"].text());
  }
  if (!found.agents.empty() && is_paused(call.tx.db, call.project))
    found.explanation += "Agents are paused, so this waits for `karsa resume`.";
  return found;
}

}  // namespace karsa
