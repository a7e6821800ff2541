// karsa approvals …
#include "cli/commands/approval_walk.hpp"
#include "cli/commands/cards.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/standing_rules.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

int list(Invocation& invocation) {
  json::array cards;
  for (const JsonView card : invocation.list_all("approval", {{"q", "status in ('pending', 'uncertain')"}})) {
    if (!card["frontmatter"]["checked_by"]) cards.push_back(card.value());
  }
  if (invocation.printed_json(cards)) return 0;
  if (cards.empty()) warn("Nothing waits for a decision.");
  if (invocation.can_ask() && is_terminal(stdout) && !invocation.endpoint().is_sandbox())
    return walk_through(invocation, cards) ? 0 : 1;
  for (const JsonView card : cards) write_raw(stdout, framed_card(card, how_to_decide(card), stdout) + "\n");
  return 0;
}

int show(Invocation& invocation) {
  const auto card = get_named(invocation, "approval", "ID");
  if (invocation.printed_json(card)) return 0;
  const auto fields = JsonView(card)["frontmatter"];
  Handles handles(invocation);
  write_raw(stdout, framed_card(card, how_to_decide(card), stdout) + "\n");
  print_fields({{"agent", handles.of(fields["user_id"])},
                {"run", fields["run_id"].string()},
                {"task", fields["task_id"].string()},
                {"method", fields["method"].string()},
                {"destination", fields["destination"].string()},
                {"params", text_of(fields["params"])},
                {"decided by", handles.of(fields["decided_by"])},
                {"outcome", fields["outcome"].string()}});
  return 0;
}

// Only the cards that were there when the person agreed are decided.
std::vector<std::string> confirmed_cards(Invocation& invocation, std::string_view verb) {
  const auto whose = invocation.has("--agent") ? refers_to(invocation, "user_id", "user", "--agent") : "";
  const auto which = joined({"status = 'pending'", verb == "Approve" ? "kind != 'question'" : "", whose}, " and ");
  std::vector<std::string> ids;
  for (const JsonView card : invocation.list_all("approval", {{"q", which}})) {
    ids.push_back(card["id"].string());
    if (invocation.can_ask()) write_raw(stderr, framed_card(card, "", stderr) + "\n");
  }
  if (ids.empty()) {
    warn("There is nothing to decide.");
  } else {
    invocation.confirm(fmt::format("{} {}?", verb, counted(std::ssize(ids), "card")));
  }
  return ids;
}

int decide_one(Invocation& invocation, json::object params) {
  params["id"] = invocation.value("ID");
  const auto decided = invocation.call("karsa/approval/decide", params);
  invocation.report(decided, outcome_of(decided));
  return went_wrong(decided) ? 1 : 0;
}

// A refusal of one does not hold up the rest.
int decide_each(Invocation& invocation, const std::vector<std::string>& ids, json::object params) {
  json::array results;
  for (const auto& id : ids) {
    params["id"] = id;
    try {
      results.push_back(invocation.call("karsa/approval/decide", params));
      if (!invocation.has("--json")) say(outcome_of(results.back()));
    } catch (const Error& error) {
      results.push_back(to_reply(error));
      warn(fmt::format("karsa: {}: {}", id, error.what()));
    }
  }
  invocation.printed_json(results);
  return std::ranges::any_of(results, [](JsonView result) { return result["error"] || went_wrong(result); }) ? 1 : 0;
}

int decide(Invocation& invocation, std::string_view verb, const json::object& params) {
  const auto& ids = invocation.values("ID");
  if (invocation.has("--all") != ids.empty())
    throw UsageError("name the cards, or give --all; `karsa approvals` lists them");
  if (invocation.has("--agent") && !ids.empty()) throw UsageError("--agent goes with --all");
  if (ids.size() == 1) return decide_one(invocation, params);
  return decide_each(invocation, ids.empty() ? confirmed_cards(invocation, verb) : ids, params);
}

int approve(Invocation& invocation) {
  if (invocation.has("--edit") && invocation.values("ID").size() != 1) throw UsageError("--edit is for one card");
  if (invocation.has("--per-day") && !invocation.has("--always")) throw UsageError("--per-day goes with --always");
  return decide(invocation, "Approve",
                {{"decision", invocation.has("--always") ? "always" : "once"},
                 {"per_day", invocation.number("--per-day")},
                 {"params", invocation.parsed("--edit")}});
}

int reject(Invocation& invocation) {
  return decide(invocation, "Reject",
                {{"decision", invocation.has("--never") ? "never" : "reject"},
                 {"answer", text_or_null(text_argument(invocation.value("--note")))}});
}

int answer(Invocation& invocation) {
  return decide_one(invocation, {{"decision", "approve"}, {"answer", trim(text_argument(invocation.value("TEXT")))}});
}

int rules(Invocation& invocation) {
  Handles handles(invocation);
  const auto today = today_of(invocation);
  return print_list(invocation, json::value(invocation.list_all("rule")),
                    {"RULE", "AGENT", "DECISION", "OP", "DESTINATION", "TODAY"}, [&](JsonView rule) -> Row {
                      const auto fields = rule["frontmatter"];
                      return {rule["id"].string(),       handles.of(fields["user_id"]),  fields["decision"].string(),
                              fields["method"].string(), fields["destination"].string(), use_of(fields, today)};
                    });
}

int forget(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/rule/delete", {{"id", invocation.value("RULE")}}),
                           "Forgotten. The agent will ask again.");
}

}  // namespace

Commands approval_commands() {
  const Argument card{"ID", required, "The card's id, or the start of it"};
  const Argument cards{"ID", words, "The cards' ids; with several or --all, --json prints an array"};
  const Argument agent{"--agent", optional, "With --all, only this agent's"};
  return {{"approvals", "Show what waits for your decision; on a terminal, go through it", {}, list},
          {"approvals show", "Show a card with its exact params", {card}, show},
          {"approvals approve",
           "Approve cards, and print what came of each",
           {cards,
            {"--all", flag, "All pending cards but questions"},
            agent,
            {"--always", flag, "From now on: for this op and destination, folder or host"},
            {"--per-day", optional, "How many sends a day --always covers; 20 by default"},
            {"--edit", optional, "A JSON object, whose members replace the stored params of their names"}},
           approve},
          {"approvals reject",
           "Reject cards",
           {cards,
            {"--all", flag, "All pending cards"},
            agent,
            {"--never", flag, "Refuse the same from now on"},
            {"--note", optional, "A word for the agent"}},
           reject},
          {"approvals answer",
           "Answer an agent's question",
           {card, {"TEXT", required, "The answer; - reads it from standard input"}},
           answer},
          {"approvals rules", "List the standing rules that Always and Never have made", {}, rules},
          {"approvals forget", "Delete a standing rule", {{"RULE", required, "Its id"}}, forget}};
}

}  // namespace karsa::cli
