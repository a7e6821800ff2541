#include "features/approvals/rules.hpp"

#include "features/agents/people.hpp"
#include "features/runs/runs.hpp"

namespace karsa {
namespace {

Condition rules_of(const Document& asker, std::string_view method) {
  return in_collection(asker.project, "rule")
      .also(field_is("user_id", asker["user_id"].text()))
      .also(field_is("method", method));
}

std::vector<Document> rules_for(Database& db, const Document& asker, std::string_view method,
                                std::string_view destination) {
  return list_documents(db, {rules_of(asker, method).also(field_is("destination", destination))});
}

// It was given to the agents behind one card, and others cannot borrow it by handing work over.
bool covers(const Document& rule, const Document& run) {
  const auto allowed = rule["for"].strings();
  return !differs(rule, run, "fn_id") && std::ranges::all_of(cause_of(run).authors, [&](const UserId& author) {
    return std::ranges::contains(allowed, author.str());
  });
}

json::value update(Call& call, const Document& before, Draft draft) {
  if (draft.document["per_day"].integer() < 0) fail(Reason::invalid, "`per_day` cannot be negative");
  return save_plainly(call, before, std::move(draft));
}

}  // namespace

const Collection& rules() {
  static const Collection collection{
      .name = "rule",
      .id_prefix = "rule",
      .help = "An Always or a Never that a person gave on a card. Deleting it makes the agent ask again.",
      .writers = Access::people,
      .fields =
          {{.name = "per_day", .type = JsonType::integer, .help = "How many calls an Always covers in a day."},
           {.name = "decision", .help = "`always` or `never`.", .stamped = true},
           {.name = "user_id", .help = "The agent.", .stamped = true},
           {.name = "fn_id", .help = "The fn, if one asked.", .stamped = true},
           {.name = "for", .type = JsonType::array, .help = "The other agents whose work it covers.", .stamped = true},
           {.name = "method", .help = "The op.", .stamped = true},
           {.name = "destination", .help = "Where the call goes; or the folder or host.", .stamped = true},
           {.name = "day", .help = "The day of its latest use.", .stamped = true},
           {.name = "used", .type = JsonType::integer, .help = "How often it was used on that day.", .stamped = true}},
      .update = update,
      .remove = delete_plainly};
  return collection;
}

void add_rule(Call& call, const Document& card, Decision decision, std::string_view destination, int64_t per_day) {
  const auto method = card["method"] ? card["method"].text() : kAccessMethod;
  auto rule = rules().blank(call.project, {{"decision", name_of(decision)},
                                           {"user_id", card["user_id"].value()},
                                           {"method", method},
                                           {"destination", destination}});
  rule.set("fn_id", card["fn_id"].value());
  rule.set("for", card["cause"]["authors"].value());
  if (decision == Decision::always)
    merge_patch(
        rule.frontmatter,
        {{"per_day", per_day}, {"day", zone_of_project(call.tx.db, call.project).day(call.tx.now)}, {"used", 1}});
  for (const auto& old : rules_for(call.tx.db, card, method, destination)) {
    if (!differs(old, rule, "fn_id") && !differs(old, rule, "for")) delete_document(call.tx, old);
  }
  stamp_cause({.outside = card["_outside"].is_true()}, rule);
  insert_document(call.tx, rule, call.caller.user);
}

void require_not_ruled_out(Database& db, const Document& run, std::string_view method, std::string_view destination) {
  for (const auto& rule : list_documents(db, {rules_of(run, method)})) {
    const auto ruled = rule["destination"].string();
    const bool is_within = method == kAccessMethod && destination.starts_with(ruled + "/");
    if (rule["decision"] == name_of(Decision::never) && (destination == ruled || is_within))
      fail(Reason::forbidden,
           "{} has said Never to {}. Do not ask again; a person can undo that with `karsa approvals forget {}`",
           handle_of(db, rule.creator().str()), destination.empty() ? method : destination, rule.id);
  }
}

bool use_rule(Transaction& tx, const Document& run, std::string_view method, std::string_view destination) {
  for (auto& rule : rules_for(tx.db, run, method, destination)) {
    const auto today = zone_of_project(tx.db, run.project).day(tx.now);
    const auto used = rule["day"] == today ? rule["used"].integer() : 0;
    if (!covers(rule, run) || used >= rule["per_day"].integer()) continue;
    merge_patch(rule.frontmatter, {{"day", today}, {"used", used + 1}});
    save_document(tx, rule);
    return true;
  }
  return false;
}

}  // namespace karsa
