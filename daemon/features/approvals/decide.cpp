#include "features/approvals/decide.hpp"

#include <fmt/format.h>

#include "api/gate.hpp"
#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/agents/people.hpp"
#include "features/approvals/access.hpp"
#include "features/approvals/approvals.hpp"
#include "features/audit/audit.hpp"
#include "features/channels/links.hpp"
#include "features/notifications/notifications.hpp"
#include "features/ops.hpp"
#include "features/runs/chains.hpp"

namespace karsa {
namespace {

constexpr int64_t kDefaultPerDay = 20;

struct AskQuestion {
  static constexpr OpInfo info{
      "karsa/question/ask", Access::agents, Mode::write, Base::project,
      "Ask a person something that your work depends on. Then end your turn; you are woken with the answer."};
  Param<std::string> text{"The question."};

  json::value run(Call& call) const {
    if (trim(*text).empty() || text->size() > 4000) fail(Reason::invalid, "a question has 1 to 4,000 bytes");
    const auto card = raise_card(call.tx, get_document(call.tx.db, call.caller.run.str()),
                                 {.kind = ApprovalKind::question,
                                  .params = {{"text", *text}},
                                  .wish = "has a question",
                                  .details = set_off(*text)});
    return json::object{{"approval_id", card.id}, {"note", nothing_happened_yet(card)}};
  }
};
BOOST_DESCRIBE_STRUCT(AskQuestion, (), (text))

void audit_decision(Call& call, const Document& card, std::string_view result) {
  append_audit(call.tx, call.project, call.caller.user, RunId(card["run_id"].text()),
               {.kind = AuditKind::decision,
                .action_class = enum_named<ActionClass>(card["class"].text()),
                .action = (card["method"] ? card["method"] : card["kind"]).string(),
                .detail = card.id,
                .result = std::string(result)});
}

void put_on_record(Call& call, Document& card, Decision decision) {
  card.frontmatter["decided_by"] = call.caller.user.str();
  audit_decision(call, card, name_of(decision));
}

json::value note_as_checked(Call& call, Document card) {
  audit_decision(call, card, "checked");
  card.frontmatter["checked_by"] = call.caller.user.str();
  card.frontmatter["outcome"] = fmt::format("{}\n{} has checked it. Nothing was run again.", card["outcome"].text(),
                                            handle_of(call.tx.db, call.caller.user.str()));
  save_document(call.tx, card);
  mark_read(call.tx, UserId(card["decided_by"].text()), field_is("link", link_to(card)));
  return to_json(card);
}

json::value close(Call& call, Document card, Decision decision, ApprovalStatus status, std::string_view text) {
  put_on_record(call, card, decision);
  close_card(call.tx, card, {status, fmt::format("{} {}", handle_of(call.tx.db, call.caller.user.str()), text)});
  return to_json(get_document(call.tx.db, card.id));
}

json::value reject(Call& call, const Document& card, Decision decision, const std::string& answer) {
  if (decision == Decision::never && kind_of_card(card) == ApprovalKind::access) {
    for (const JsonView folder : card["params"]["folders"].items())
      add_rule(call, card, decision, folder["path"].text());
    for (const auto& host : card["params"]["hosts"].strings()) add_rule(call, card, decision, host);
  } else if (decision == Decision::never && card["method"] && kind_of_card(card) != ApprovalKind::message) {
    add_rule(call, card, decision, card["destination"].text());
  }
  auto result = close(call, card, decision, ApprovalStatus::rejected,
                      fmt::format("said {}, so nothing was done.{}{}", decision == Decision::never ? "never" : "no",
                                  answer.empty() ? "" : " They add: ", answer));
  if (kind_of_card(card) == ApprovalKind::join) decide_join(call, card, false);
  if (kind_of_card(card) == ApprovalKind::chain)
    cancel_chain(call.tx, call.project, ChainId(card["params"]["chain"].text()), "by " + call.caller.account->name);
  return result;
}

std::string access_in_words(JsonView request) {
  auto parts = request["hosts"].strings();
  for (const JsonView folder : request["folders"].items())
    parts.push_back(fmt::format("{} ({})", json::serialize(folder["path"].value()),
                                folder["write"].is_true() ? "writable" : "read-only"));
  return fmt::format("{}", fmt::join(parts, ", "));
}

json::value give_access(Call& call, Document card, Decision decision) {
  card.frontmatter["params"] = settle_access(call.tx.db, call.caller.user, card["params"]);
  return try_folders_then(call, folders_in(call, card["params"]), [card, decision](Call& next) {
    require_unchanged_since(next, card);
    grant_access(next, card, decision);
    return close(next, card, decision, ApprovalStatus::done,
                 fmt::format("gave access {} to {}. Go on with the work.",
                             decision == Decision::always ? "from now on" : "for this piece of work",
                             access_in_words(card["params"])));
  });
}

// The stored call takes the same path as any other, and the warden closes the card in the transaction that ends it.
json::value execute(Call& call, Document card, Decision decision, int64_t per_day) {
  const auto& op = all_ops().find(card["method"].text());
  check_members(op.params, card["params"].object(), "param");
  auto caller =
      kind_of_card(card) == ApprovalKind::consent ? call.caller : Caller{.user = UserId(card["user_id"].text())};
  caller.run = RunId(card["run_id"].text());
  caller.project = call.project;
  caller.approval = ApprovalId(card.id);
  if (op.assess) {
    const auto action = op.assess(call, card["params"].object());
    if (!card["edited"] && card["destination"] != action.destination)
      fail(Reason::conflict, "the call would now go somewhere else than its card says ({}); reject it, or edit it",
           action.destination);
    merge_patch(card.frontmatter,
                {{"class", name_of(std::max(action.kind, op.floor))}, {"destination", action.destination}});
  }
  if (decision == Decision::always) {
    if (kind_of_card(card) != ApprovalKind::action || card["class"] != name_of(ActionClass::send))
      fail(Reason::invalid, "Always is for sends, folders and hosts; approve this one once");
    add_rule(call, card, decision, card["destination"].text(), per_day);
  }
  put_on_record(call, card, decision);
  card.frontmatter["status"] = name_of(ApprovalStatus::executing);
  save_document(call.tx, card);
  return call.then([gate = call.services.gate, request = Request{caller, call.project.str(), card["method"].string(),
                                                                 card["params"].object()}]() -> Call::Step {
    return [reply = gate->call_and_wait(request), id = request.caller.approval](Call& next) {
      auto result = to_json(get_document(next.tx.db, id.str()));
      if (const auto* answer = std::get_if<Answer>(&reply)) result.as_object()["result"] = answer->result;
      next.is_confidential = true;
      return result;
    };
  });
}

struct Decide {
  static constexpr OpInfo info{
      "karsa/approval/decide", Access::people, Mode::write, Base::project,
      "Decide a card. Gives the approval as it then stands and, for a call that was carried out, its `result`. "
      "On an `uncertain` card, `approve` or `reject` runs nothing and records that the caller has checked it."};
  Param<std::string> id{"The approval."};
  Param<std::string> decision{"`approve` or `once`; `always`; `reject`; or `never`, which is remembered."};
  OptionalParam<json::object> params{
      "An edit: each of these replaces the stored param of its name, and null removes it."};
  OptionalParam<std::string> answer{"The answer to a question, or a word for the agent with a rejection."};
  OptionalParam<int64_t> per_day{"How many sends a day an Always covers; 20 by default."};
  OptionalParam<int64_t> rev{"The `_rev` of the card as it was shown. If it has changed since, nothing is decided."};

  json::value run(Call& call) const {
    auto card = approvals().find(call, *id);
    const auto chosen = enum_named<Decision>(to_lower(trim(*decision)));
    if (!chosen) fail(Reason::invalid, "`decision` is one of: {}", fmt::join(names_of<Decision>(), ", "));
    const bool declines = chosen == Decision::reject || chosen == Decision::never;
    if (*answer && !declines) check_answer(card);
    if (*rev && card["_rev"].integer() != **rev)
      fail(Reason::conflict, "{} has changed since it was shown: it is {}", card.id, card["status"].text());
    if (card["status"] == name_of(ApprovalStatus::uncertain) && !card["checked_by"] && !*params &&
        chosen != Decision::always && chosen != Decision::never)
      return note_as_checked(call, card);
    if (card["status"] != name_of(ApprovalStatus::pending))
      fail(Reason::conflict, "{} is no longer pending: it is {}. {}", card.id, card["status"].text(),
           card["outcome"].text());
    if (per_day->value_or(1) < 1) fail(Reason::invalid, "`per_day` is at least 1");
    if (answer->value_or("").size() > size_t{32} * 1024) fail(Reason::too_large, "an answer has at most 32 KiB");
    if (declines) return reject(call, card, *chosen, answer->value_or(""));
    card = unsealed(call.tx.db, std::move(card));
    call.tx.db.execute("DELETE FROM sealed_card WHERE approval = ?", {card.id});
    if (*params) edit(card);
    switch (kind_of_card(card)) {
      case ApprovalKind::action:
      case ApprovalKind::consent:
      case ApprovalKind::message: return execute(call, card, *chosen, per_day->value_or(kDefaultPerDay));
      case ApprovalKind::access: return give_access(call, card, *chosen);
      case ApprovalKind::question:
        return close(call, card, *chosen, ApprovalStatus::done, "answered: " + answer->value_or("yes"));
      case ApprovalKind::join: decide_join(call, card, true); break;
      case ApprovalKind::memory:
      case ApprovalKind::chain: break;
    }
    auto result = close(call, card, *chosen, ApprovalStatus::done, "approved.");
    if (kind_of_card(card) == ApprovalKind::chain) reopen_chain(call.tx, ChainId(card["params"]["chain"].text()));
    return result;
  }

  // Whoever writes an answer does not mean to let a call go out.
  void check_answer(const Document& card) const {
    if (kind_of_card(card) != ApprovalKind::question)
      fail(Reason::invalid, "that card is no question; approve it without an answer, or reject it");
    if (trim(**answer).empty()) fail(Reason::invalid, "the answer is empty; to give none, reject the card");
  }

  void edit(Document& card) const {
    if (!card["method"] && kind_of_card(card) != ApprovalKind::access)
      fail(Reason::invalid, "a card of kind `{}` has nothing to edit", card["kind"].text());
    if (params->value().contains("value")) fail(Reason::invalid, "a secret's `value` cannot be stored in a card");
    Document edited{.frontmatter = card["params"].object()};
    for (const auto& [name, value] : **params) edited.set(name, value);
    card.body += "\nIt was approved with this edit:\n" + set_off(json::serialize(**params));
    card.frontmatter["params"] = std::move(edited.frontmatter);
    card.frontmatter["edited"] = true;
  }
};
BOOST_DESCRIBE_STRUCT(Decide, (), (id, decision, params, answer, per_day, rev))

}  // namespace

void declare_approval_ops(Registry& registry) {
  declare_collection(registry, approvals());
  declare_collection(registry, rules());
  registry.add<AskQuestion>();
  registry.add<Decide>();
}

}  // namespace karsa
