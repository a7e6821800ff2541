#include "features/approvals/approvals.hpp"

#include <fmt/format.h>

#include "base/digest.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/agents/memory.hpp"
#include "features/agents/people.hpp"
#include "features/chat/messages.hpp"
#include "features/notifications/notifications.hpp"
#include "features/runs/turns.hpp"
#include "features/tasks/progress.hpp"
#include "features/teams/mail_turns.hpp"
#include "features/time/alarms.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxPendingPerAgent = 100;
constexpr size_t kMaxQuotedBytes = 6000;
constexpr std::string_view kLeftOut = "more bytes are not shown here; `karsa approvals show` has them.";
constexpr size_t kMaxResultBytes = size_t{16} * 1024;
constexpr auto kPatience = std::chrono::days(7);
constexpr std::array kThreadFields{"chat_id", "task_id", "fn_id"};

Condition with_status(const ProjectId& project, ApprovalStatus status) {
  return in_collection(project, "approval").also(field_is("status", name_of(status)));
}

// Those that are pending or being carried out.
std::vector<Document> open_cards(Database& db, const ProjectId& project, const Condition& which) {
  auto cards = pending_cards(db, project, which);
  std::ranges::move(list_documents(db, {with_status(project, ApprovalStatus::executing).also(as_afterthought(which))}),
                    std::back_inserter(cards));
  return cards;
}

bool share_a_thread(const Document& one, const Document& other) {
  return std::ranges::none_of(kThreadFields, [&](const char* field) { return differs(one, other, field); });
}

std::string influences_on(Database& db, std::string_view agent, const Cause& cause) {
  std::vector<std::string> others;
  for (const auto& author : cause.authors) {
    if (author.str() != agent) others.push_back(handle_of(db, author.str()));
  }
  return (others.empty() ? "" : fmt::format("It is working for {}.\n", fmt::join(others, " and "))) +
         (cause.outside ? "It has read outside text, which may have put it up to this.\n" : "");
}

std::string listed_params(const json::object& params) {
  std::string text;
  for (const auto& [name, value] : params)
    text += fmt::format("\n{}:\n{}", std::string_view(name),
                        set_off(value.is_string() ? JsonView(value).string() : json::serialize(value)));
  return text;
}

void show(Transaction& tx, const Document& card, std::string title) {
  const auto cause = cause_from(card["cause"]);
  if (find_document(tx.db, card["chat_id"].text())) {
    auto message = blank_message(card.project, ChatId(card["chat_id"].text()), MessageKind::card, card.body);
    message.frontmatter["_approval_id"] = card.id;
    stamp_cause({.outside = cause.outside}, message);
    insert_document(tx, message, kKarsaItself);
  }
  notify(tx, {.person = person_behind(tx.db, card.project, cause),
              .project = card.project,
              .title = std::move(title),
              .body = fmt::format("{}\nDecide with `karsa approvals`.", card.body),
              .link = link_to(card),
              .urgency = Urgency::high,
              .is_outside = cause.outside});
}

void end_card(Transaction& tx, Document& card, ApprovalStatus status, std::string_view text) {
  card.frontmatter["status"] = name_of(status);
  card.frontmatter["outcome"] = text;
  card.frontmatter["ended_at"] = to_timestamp(tx.now);
  card.set("_begun", nullptr);
  save_document(tx, card);
  clear_alarm(tx, AlarmKind::expiry, card.id);
  if (kind_of_card(card) == ApprovalKind::memory)
    decide_memory(tx, card["params"]["id"].text(), status == ApprovalStatus::done);
  mark_read(tx, person_behind(tx.db, card.project, cause_from(card["cause"])), field_is("link", link_to(card)));
}

void tell_agent(Transaction& tx, const Document& card, const Closing& closing) {
  const auto agent = find_document(tx.db, card["user_id"].text());
  const TaskId task(card["task_id"].text());
  if (!agent || !find_document(tx.db, card["chat_id"].text())) return review_task(tx, task);
  auto cause = cause_from(card["cause"]);
  cause.outside = cause.outside || closing.is_outside;
  const CauseScope scope(tx, cause);
  auto note = blank_message(card.project, ChatId(card["chat_id"].text()), MessageKind::notice,
                            fmt::format("{}: {}", card.id, closing.text));
  note.set("_result", text_or_null(first_bytes(closing.result, kMaxResultBytes)));
  stamp_cause({.outside = cause.outside}, note);
  insert_document(tx, note, kKarsaItself);
  if (runs_commands(tx.db, *agent)) return;
  if (task) return add_task_note(tx, task, note);
  if (closing.status != ApprovalStatus::expired) return deliver(tx, note, UserId(agent->id), &cause);
  skip_mail(tx, UserId(agent->id), ChatId(card["chat_id"].text()), {}, "nobody decided its card");
}

}  // namespace

const Collection& approvals() {
  static const Collection collection{
      .name = "approval",
      .id_prefix = "approval",
      .help = "Something that waits for a person; its body is the card. karsa/approval/decide answers it.",
      .fields =
          {{.name = "kind", .help = "What is asked for.", .stamped = true, .choices = names_of<ApprovalKind>()},
           {.name = "status",
            .help = "`uncertain`: the call may or may not have taken effect.",
            .stamped = true,
            .choices = names_of<ApprovalStatus>()},
           {.name = "user_id", .help = "The agent that asks.", .stamped = true},
           {.name = "run_id", .help = "The run that it asked in.", .stamped = true},
           {.name = "chat_id", .help = "That run's chat.", .stamped = true},
           {.name = "task_id", .help = "That run's task.", .stamped = true},
           {.name = "fn_id", .help = "That run's fn.", .stamped = true},
           {.name = "cause", .type = JsonType::object, .help = "That run's cause.", .stamped = true},
           {.name = "method", .help = "The op of a stored call.", .stamped = true},
           {.name = "params", .type = JsonType::object, .help = "The exact arguments.", .stamped = true},
           {.name = "class", .help = "The call's action class.", .stamped = true, .choices = names_of<ActionClass>()},
           {.name = "destination", .help = "Where the call goes, if it leaves Karsa.", .stamped = true},
           {.name = "edited", .type = JsonType::boolean, .help = "They changed its params.", .stamped = true},
           {.name = "decided_by", .help = "The person who decided.", .stamped = true},
           {.name = "checked_by", .help = "The person who has checked an `uncertain` call.", .stamped = true},
           {.name = "outcome", .help = "What came of it.", .stamped = true},
           {.name = "ended_at", .help = "When.", .stamped = true},
           {.name = "_begun",
            .type = JsonType::boolean,
            .help = "The call has started to act outside the database.",
            .stamped = true}},
      .reveal = [](const Call& call, Document card) {
        return call.caller.is_person() && !call.caller.approval ? unsealed(call.tx.db, std::move(card)) : card;
      }};
  return collection;
}

Card card_for_call(ApprovalKind kind, std::string_view method, const Action& action, const json::object& params,
                   std::string why) {
  const bool is_sealed = kind == ApprovalKind::message;
  if (!action.destination.empty()) why += "\nIt goes to:\n" + set_off(action.destination);
  return {.kind = kind,
          .params = params,
          .wish = is_sealed ? "wants to send a message" : fmt::format("wants to call {}", method),
          .details = is_sealed ? why : why + listed_params(params),
          .fields = {{"method", method}, {"class", name_of(action.kind)}, {"destination", action.destination}}};
}

ApprovalKind kind_of_card(const Document& card) { return enum_named<ApprovalKind>(card["kind"].text()).value(); }

Document unsealed(Database& db, Document card) {
  if (kind_of_card(card) != ApprovalKind::message) return card;
  for (const auto& stored : db.strings("SELECT params FROM sealed_card WHERE approval = ?", {card.id})) {
    card.frontmatter["params"] = parse_json_or_null(stored);
    card.body += listed_params(card["params"].object());
  }
  return card;
}

std::string set_off(std::string_view text) {
  const auto shown = std::string(kSetOff) +
                     replace_all(printable(first_bytes(text, kMaxQuotedBytes)), "\n", fmt::format("\n{}", kSetOff));
  return text.size() <= kMaxQuotedBytes ? shown
                                        : fmt::format("{}\n{} {}", shown, text.size() - kMaxQuotedBytes, kLeftOut);
}

bool is_cut_short(const Document& card) {
  return std::ranges::any_of(split(card.body, '\n'), [](std::string_view line) {
    return !line.starts_with(kSetOff) && line.contains(kLeftOut);
  });
}

bool is_about_a_run(const Document& card) {
  return !std::ranges::contains(std::array{ApprovalKind::memory, ApprovalKind::chain, ApprovalKind::join},
                                kind_of_card(card));
}

std::string nothing_happened_yet(const Document& card) {
  return fmt::format(
      "Nothing has happened yet: {} waits for a person. Do not repeat the call or look for a way around. Go on with "
      "what else you can do, or end your turn; Karsa will tell you the outcome.",
      card.id);
}

Document raise_card(Transaction& tx, const Document& asker, Card card) {
  const bool is_run = asker.collection == "run";
  const auto agent = is_run ? asker["user_id"].string() : asker.id;
  const auto cause = is_run ? cause_of(asker) : tx.cause;
  auto approval = approvals().blank(asker.project, std::move(card.fields));
  merge_patch(approval.frontmatter, {{"kind", name_of(card.kind)},
                                     {"status", name_of(ApprovalStatus::pending)},
                                     {"user_id", agent},
                                     {"cause", to_json(cause)}});
  const bool is_sealed = card.kind == ApprovalKind::message;
  approval.frontmatter["params"] =
      is_sealed ? json::object{{"sha256", sha256(canonical_json(card.params))}} : card.params;
  approval.set("run_id", text_or_null(is_run ? asker.id : ""));
  for (const auto* field : kThreadFields) approval.set(field, asker[field].value());

  const auto others = open_cards(tx.db, asker.project, field_is("user_id", agent));
  for (const auto& other : others) {
    const auto is_alike = [&](const char* field) { return !differs(other, approval, field); };
    if (share_a_thread(other, approval) && std::ranges::all_of(std::array{"kind", "method", "params"}, is_alike))
      return other;
  }
  if (others.size() >= kMaxPendingPerAgent && card.kind != ApprovalKind::chain && (!is_run || is_running(asker)))
    fail(Reason::too_large,
         "{} cards of this agent's wait for a person already; nothing more is asked until some are decided",
         others.size());

  const auto fn = find_document(tx.db, approval["fn_id"].text());
  const auto title = fmt::format("{} {}", fn ? "The fn " + fn->slug() : handle_of(tx.db, agent), card.wish);
  approval.body = fmt::format("{}\n{}{}", title, influences_on(tx.db, agent, cause), card.details);
  stamp_cause({.outside = cause.outside}, approval);
  insert_document(tx, approval, UserId(agent));
  if (is_sealed) tx.db.execute("INSERT INTO sealed_card VALUES (?, ?)", {approval.id, json::serialize(card.params)});
  if (is_about_a_run(approval)) set_alarm(tx, AlarmKind::expiry, approval.id, tx.now + kPatience);
  show(tx, approval, title);
  if (is_run && !fn)
    tx.emit(approval.project, std::string(kAgentWaits), json::object{{"user_id", agent}, {"approval_id", approval.id}});
  return approval;
}

std::vector<Document> pending_cards(Database& db, const ProjectId& project, const Condition& which) {
  return list_documents(db, {with_status(project, ApprovalStatus::pending).also(as_afterthought(which))});
}

bool is_on_a_card(Database& db, const Document& run, std::string_view method, const json::object& params) {
  return std::ranges::any_of(
      open_cards(db, run.project, field_is("user_id", run["user_id"].text()).also(field_is("method", method))),
      [&](const Document& card) { return share_a_thread(card, run) && card["params"].object() == params; });
}

bool waits_for_decision(Database& db, const Document& run) {
  auto its = field_is("user_id", run["user_id"].text())
                 .also(run["task_id"] ? field_is("task_id", run["task_id"].text()) : field_is("run_id", run.id));
  return std::ranges::any_of(open_cards(db, run.project, its), is_about_a_run);
}

void close_card(Transaction& tx, Document card, const Closing& closing) {
  const bool quotes_error = closing.status != ApprovalStatus::done && !closing.result.empty();
  if (quotes_error) stamp_cause({.outside = true}, card);
  end_card(tx, card, closing.status, quotes_error ? closing.text + "\n" + set_off(closing.result) : closing.text);
  if (closing.status == ApprovalStatus::uncertain) {
    notify(tx, {.person = UserId(card["decided_by"].text()),
                .project = card.project,
                .title = "Check whether an approved call took effect",
                .body = fmt::format("{}\n{}", closing.text, card.body),
                .link = link_to(card),
                .urgency = Urgency::high,
                .is_outside = card["_outside"].is_true()});
  }
  if (is_about_a_run(card)) tell_agent(tx, card, closing);
}

void withdraw_cards(Transaction& tx, const ProjectId& project, const Condition& which) {
  for (auto& card : pending_cards(tx.db, project, which))
    end_card(tx, card, ApprovalStatus::expired, "It was withdrawn with the work that it belonged to.");
}

void expire_approval(Transaction& tx, const ApprovalId& id) {
  const auto card = find_document(tx.db, id.str());
  if (card && (*card)["status"] == name_of(ApprovalStatus::pending))
    close_card(tx, *card, {ApprovalStatus::expired, "Nobody decided within 7 days, so nothing was done."});
}

void recover_approvals(Transaction& tx) {
  for (const auto& project : list_documents(tx.db, {in_collection({}, "project")})) {
    for (auto& card : list_documents(tx.db, {with_status(ProjectId(project.id), ApprovalStatus::executing)})) {
      if (card["_begun"]) {
        close_card(tx, card,
                   {ApprovalStatus::uncertain,
                    "Karsa stopped while it carried out the call, which may or may not have taken effect. It will not "
                    "be repeated."});
        continue;
      }
      card.frontmatter["status"] = name_of(ApprovalStatus::pending);
      save_document(tx, card);
      set_alarm(tx, AlarmKind::expiry, card.id, tx.now + kPatience);
      show(tx, card, "Karsa stopped before an approved call began; approve it again");
    }
  }
}

}  // namespace karsa
