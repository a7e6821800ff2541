#include "features/teams/mail_turns.hpp"

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/approvals/approvals.hpp"
#include "features/channels/members.hpp"
#include "features/runs/queue.hpp"
#include "features/teams/mail.hpp"
#include "features/teams/supervision.hpp"

namespace karsa {
namespace {

constexpr int64_t kMaxPerTurn = 20;
constexpr std::string_view kLapsed = "Not accepted, so the work is still yours.";

// What the agent was asked in this conversation, and has not passed on as a question of its own.
std::vector<Debt> due_debts(Database& db, const UserId& agent, std::string_view thread, bool can_wait) {
  std::vector<Debt> debts;
  for (const auto& id : db.strings(
           "SELECT message FROM mail AS debt WHERE recipient = ?1 AND owed AND NOT unread AND thread = ?2 AND NOT (?3 "
           "AND EXISTS"
           " (SELECT 1 FROM mail WHERE sender = ?1 AND sent_from = ?2 AND owed AND seq > debt.seq)) ORDER BY seq",
           {agent, thread, can_wait}))
    debts.push_back(find_debt(db, agent, get_document(db, id)).value());
  return debts;
}

std::string last_words(const Document& run, const Outcome& outcome) {
  const auto text = outcome.status == RunStatus::completed
                        ? outcome.text
                        : fmt::format("Not answered: {} {}: {}", run.id, name_of(outcome.status), outcome.text);
  return text.size() <= kMaxLetterBytes
             ? text
             : fmt::format("[… its start is cut …]\n{}", last_bytes(text, kMaxLetterBytes - 100));
}

}  // namespace

void take_mail(Transaction& tx, const Document& run) {
  const auto agent = run["user_id"].text();
  if (tx.db.integer("SELECT 1 FROM mail WHERE recipient = ? AND unread", {agent}) == 0) return;
  tx.db.execute(
      "UPDATE mail SET run = ?2 WHERE recipient = ?1 AND message IN (SELECT message FROM delivery WHERE agent = ?1 AND "
      "run = ?2)",
      {agent, run.id});
  if (runs_commands(tx.db, get_document(tx.db, agent))) return;
  // A note does not bring the outside mark into a conversation that is without it.
  tx.db.execute(
      "UPDATE mail SET run = ?2 WHERE seq IN (SELECT seq FROM mail WHERE recipient = ?1 AND unread AND run IS NULL AND "
      "thread IN ('', ?3)"
      " AND outside <= ?4 AND message NOT IN (SELECT message FROM delivery WHERE agent = ?1) ORDER BY thread DESC, seq "
      "LIMIT ?5)",
      {agent, run.id, thread_of(run), cause_of(run).outside, kMaxPerTurn});
}

std::vector<std::string> mail_beside_deliveries(Database& db, const Document& run) {
  return db.strings(
      "SELECT message FROM mail WHERE recipient = ?1 AND run = ?2 AND message NOT IN (SELECT message FROM delivery "
      "WHERE agent = ?1) ORDER BY seq",
      {run["user_id"].text(), run.id});
}

void close_mail(Transaction& tx, const Document& run, Outcome& outcome) {
  const UserId agent(run["user_id"].text());
  if (tx.db.integer("SELECT 1 FROM mail WHERE recipient = ?", {agent}) == 0) return;
  const bool is_completed = outcome.status == RunStatus::completed;
  const auto read = tx.db.strings(
      "SELECT message FROM mail WHERE recipient = ?1 AND ((run = ?2 AND ?3) OR message IN (SELECT message FROM "
      "delivery WHERE agent = ?1 AND run = ?2))",
      {agent, run.id, is_completed});
  for (const auto& message : read) mark_as_read(tx, agent, thread_of(run), MessageId(message));
  tx.db.execute("UPDATE mail SET run = NULL WHERE recipient = ? AND run = ?", {agent, run.id});
  // The conversation goes on, with the same messages.
  if (outcome.status == RunStatus::interrupted && read.empty()) return;

  const bool is_command = runs_commands(tx.db, get_document(tx.db, agent.str()));
  const bool can_wait = is_completed && !is_command;
  if (can_wait && waits_for_decision(tx.db, run)) return;
  Sender sender{agent, run, consequence_of(run)};
  sender.cause.add_author(agent);
  const auto words = last_words(run, outcome);
  for (const auto& debt : due_debts(tx.db, agent, thread_of(run), can_wait)) {
    const bool lapses = is_completed && kind_of(debt.message) == MessageKind::handoff;
    const bool is_in_channel = is_channel(get_document(tx.db, debt.message["chat_id"].text()));
    if (is_in_channel && kind_of(debt.message) == MessageKind::handoff) {
      // Guests read it, and neither a run's error nor words meant for another chat are theirs.
      answer(tx, sender, debt, std::string(kLapsed));
      continue;
    }
    const auto card = hold_answer(tx, run, debt, words);
    if (card) outcome.text = fmt::format("Its answer is held until a person has decided {}.", card);
    // No decision wakes a command, and the output of its next is no answer to this one.
    if (card && !is_command) continue;
    const auto& said = card ? outcome.text : words;
    answer(tx, sender, debt, lapses ? fmt::format("{} {}", kLapsed, said) : said);
  }
}

void skip_mail(Transaction& tx, const UserId& agent, const ChatId& chat, const std::vector<std::string>& messages,
               std::string_view reason) {
  for (const auto& message : messages) mark_as_read(tx, agent, chat.str(), MessageId(message));
  forgive(tx, due_debts(tx.db, agent, chat.str(), true), reason);
}

void stop_waiting_for_mail(Transaction& tx, const RunId& run) {
  if (tx.db.execute("DELETE FROM mail_waiter WHERE run = ?", {run}) > 0) release_hold(tx, run.str());
}

bool awaits_answer(Database& db, const Document& run) {
  return db.integer("SELECT 1 FROM mail WHERE sender = ? AND sent_from = ? AND owed",
                    {run["user_id"].text(), thread_of(run)}) != 0;
}

bool has_new_answer(Database& db, const Document& run) {
  return db.integer("SELECT 1 FROM mail WHERE recipient = ? AND thread = ? AND unread AND run IS NULL",
                    {run["user_id"].text(), thread_of(run)}) != 0;
}

}  // namespace karsa
