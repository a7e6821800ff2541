#include "features/runs/turns.hpp"

#include "features/agents/agents.hpp"
#include "features/approvals/access.hpp"
#include "features/notifications/notifications.hpp"
#include "features/runs/conversations.hpp"
#include "features/runs/queue.hpp"
#include "features/teams/mail_turns.hpp"
#include "features/teams/places.hpp"
#include "features/usage/budgets.hpp"

namespace karsa {
namespace {

// A message that keeps being cut off may be what brings the daemon down.
constexpr int64_t kMaxInterruptions = 3;
constexpr int64_t kMaxMessagesPerTurn = 20;

struct Waiting {
  ChatId chat;
  std::string message;
  std::string cause;
};

std::optional<Waiting> first_waiting(Database& db, const UserId& agent) {
  auto rows = db.query(
      "SELECT chat, message, cause FROM delivery WHERE agent = ?1 AND run IS NULL AND hold IS NULL AND chat NOT IN"
      " (SELECT thread FROM conversation INDEXED BY conversation_under_way WHERE agent = ?1 AND run IS NOT NULL) ORDER "
      "BY seq LIMIT 1",
      {agent});
  if (!rows.next()) return std::nullopt;
  return Waiting{ChatId(rows.text(0)), rows.string(1), rows.string(2)};
}

// A turn has one cause, so it takes only messages that share it.
constexpr std::string_view kAlike = "agent = ?1 AND chat = ?2 AND run IS NULL AND ifnull(cause, '') = ?3";

void start_turn(Transaction& tx, const Document& agent, const Waiting& first) {
  const bool is_persons = first.cause.empty();
  auto cause = is_persons ? Cause{.person = get_document(tx.db, first.message).creator()} : parse_cause(first.cause);
  cause.absorb(agent.frontmatter);
  if (const auto obstacle = is_persons ? std::nullopt : find_obstacle(tx, agent, cause)) {
    if (obstacle->is_for_good) {
      // The answers belong to the cancelled chain too, so they unwind it and start no turn.
      const CauseScope scope(tx, cause);
      skip_mail(tx, UserId(agent.id), first.chat,
                tx.db.strings(fmt::format("DELETE FROM delivery WHERE {} RETURNING message", kAlike),
                              {agent.id, first.chat, first.cause}),
                "its chain was cancelled");
    } else {
      tx.db.execute(fmt::format("UPDATE delivery SET hold = ?4 WHERE {}", kAlike),
                    {agent.id, first.chat, first.cause, obstacle->hold});
    }
    return;
  }
  json::object fields{{"chat_id", first.chat.str()}};
  if (is_persons && whose_day_is_spent(tx, agent, cause)) fields["over_budget"] = true;
  const auto run = begin_turn(tx, agent, std::move(cause), std::move(fields), {{"reply_to", first.message}});
  // Commands stay apart; anything else that has piled up is read at once.
  static const auto take = fmt::format(
      "UPDATE delivery SET run = ?4 WHERE seq IN (SELECT seq FROM delivery WHERE {} ORDER BY seq LIMIT ?5)", kAlike);
  tx.db.execute(take,
                {agent.id, first.chat, first.cause, run.id, runs_commands(tx.db, agent) ? 1 : kMaxMessagesPerTurn});
  take_mail(tx, run);
}

// Returns whether any message will be taken up again. A command is never repeated unasked.
bool requeue(Transaction& tx, const Document& run) {
  const auto agent = get_document(tx.db, run["user_id"].text());
  const bool counts = !is_paused(tx.db, run.project) && !agent["_state"];
  return !runs_commands(tx.db, agent) && tx.db.execute(
                                             "UPDATE delivery SET run = NULL, interruptions = interruptions + ?5"
                                             " WHERE agent = ?1 AND chat = ?2 AND run = ?3 AND interruptions + ?5 < ?4",
                                             {agent.id, run["chat_id"].text(), run.id, kMaxInterruptions, counts}) > 0;
}

}  // namespace

void deliver(Transaction& tx, const Document& message, const UserId& agent, const Cause* cause, std::string_view hold) {
  tx.db.execute(
      "INSERT INTO delivery (agent, chat, message, cause, hold) VALUES (?, ?, ?, nullif(?, ''), nullif(?, ''))",
      {agent, message["chat_id"].text(), message.id, cause == nullptr ? "" : json::serialize(to_json(*cause)), hold});
  start_waiting_turns(tx, agent);
}

void withdraw(Transaction& tx, const MessageId& message) {
  tx.db.execute("DELETE FROM delivery WHERE message = ?", {message});
}

void start_waiting_turns(Transaction& tx, const UserId& agent) {
  std::optional<Document> document;
  while (const auto first = first_waiting(tx.db, agent)) {
    if (free_turns(tx.db) <= 0) return;
    if (!document) document = get_document(tx.db, agent.str());
    if (turns_under_way(tx.db, *document, Trigger::chat) >= (*document)["concurrency_limit"].integer() ||
        is_paused(tx.db, document->project) || (*document)["_state"])
      return;
    start_turn(tx, *document, *first);
  }
}

void start_waiting_turns(Transaction& tx) {
  for (const auto& agent : tx.db.strings(
           "SELECT agent FROM delivery WHERE run IS NULL AND hold IS NULL GROUP BY agent ORDER BY min(seq)")) {
    if (free_turns(tx.db) <= 0) return;
    start_waiting_turns(tx, UserId(agent));
  }
}

void close_chat_turn(Transaction& tx, const Document& run, Outcome outcome) {
  auto kind = outcome.status == RunStatus::completed ? MessageKind::reply : MessageKind::error;
  if (outcome.status == RunStatus::interrupted) {
    const bool again = requeue(tx, run);
    outcome.text +=
        again ? " The agent takes the message up again." : " It may have run in part; check, then send it again.";
    if (again) kind = MessageKind::notice;
  }
  close_mail(tx, run, outcome);
  const auto answered = tx.db.strings("DELETE FROM delivery WHERE agent = ? AND chat = ? AND run = ? RETURNING message",
                                      {run["user_id"].text(), run["chat_id"].text(), run.id});
  const auto line = end_turn(tx, run, outcome, kind, answered);
  if (kind == MessageKind::notice) return;
  return_loans(tx, run);
  // What agents say among themselves is no reply to a person; an answer to one brings its own notification.
  const bool is_among_agents = kind == MessageKind::reply && is_team_chat(get_document(tx.db, run["chat_id"].text()));
  if (outcome.status != RunStatus::cancelled) notify_of_message(tx, line, is_among_agents ? UserId() : run.creator());
}

void drop_waiting(Transaction& tx, const UserId& agent, const ChatId& chat, std::string_view reason) {
  const auto dropped = tx.db.strings(
      "DELETE FROM delivery WHERE agent = ? AND chat = ? AND run IS NULL RETURNING message", {agent, chat});
  if (dropped.empty()) return;
  auto notice = blank_message(get_document(tx.db, chat.str()).project, chat, MessageKind::error,
                              fmt::format("Not answered: {}.", reason));
  notice.frontmatter["_answers"] = json::array(dropped.begin(), dropped.end());
  insert_document(tx, notice, agent);
}

void drop_all_waiting(Transaction& tx, const UserId& agent, std::string_view reason) {
  for (const auto& chat : tx.db.strings("SELECT DISTINCT chat FROM delivery WHERE agent = ?", {agent}))
    drop_waiting(tx, agent, ChatId(chat), reason);
}

}  // namespace karsa
