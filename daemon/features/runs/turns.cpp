#include "features/runs/turns.hpp"

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/chat/messages.hpp"

namespace karsa {
namespace {

// A message that keeps being cut off may be what brings the daemon down.
constexpr int64_t kMaxInterruptions = 3;
constexpr int64_t kMaxMessagesPerTurn = 20;
constexpr size_t kMaxReplyBytes = size_t{256} * 1024;

void start_turn(Transaction& tx, const Document& agent, const ChatId& chat) {
  auto run = blank_run(agent, Trigger::chat);
  // Commands stay apart; anything else that has piled up is read at once.
  tx.db.execute(
      "UPDATE delivery SET run = ? WHERE seq IN (SELECT seq FROM delivery WHERE agent = ? AND chat = ? ORDER BY seq "
      "LIMIT ?)",
      {run.id, agent.id, chat, runs_commands(tx.db, agent) ? 1 : kMaxMessagesPerTurn});
  tx.db.execute(
      "INSERT INTO conversation (agent, chat, run) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET run = excluded.run",
      {agent.id, chat, run.id});
  const auto cause = get_document(
      tx.db,
      tx.db.strings("SELECT message FROM delivery WHERE agent = ? AND chat = ? ORDER BY seq LIMIT 1", {agent.id, chat})
          .at(0));
  auto line = blank_message(agent.project, chat, MessageKind::progress, run.id + " · thinking…");
  line.frontmatter["reply_to"] = cause.id;
  line.frontmatter["_run_id"] = run.id;
  run.frontmatter["chat_id"] = chat.str();
  run.frontmatter["message_id"] = line.id;
  insert_document(tx, line, UserId(agent.id));
  insert_document(tx, run, cause.creator());
}

// Returns whether any message will be taken up again. A command is never repeated unasked.
bool requeue(Transaction& tx, const Document& run) {
  const auto agent = get_document(tx.db, run["user_id"].text());
  const bool counts = !is_paused(tx.db, run.project);
  return !runs_commands(tx.db, agent) && tx.db.execute(
                                             "UPDATE delivery SET run = NULL, interruptions = interruptions + ?5"
                                             " WHERE agent = ?1 AND chat = ?2 AND run = ?3 AND interruptions + ?5 < ?4",
                                             {agent.id, run["chat_id"].text(), run.id, kMaxInterruptions, counts}) > 0;
}

std::string closing_text(const Document& run, const Outcome& outcome) {
  auto text = outcome.status == RunStatus::completed
                  ? outcome.text
                  : fmt::format("{} · {}: {}", run.id, name_of(outcome.status), outcome.text);
  if (text.size() <= kMaxReplyBytes) return text;
  return fmt::format("{}\n[… cut here; `karsa run log {}` has all of it …]\n{}", first_bytes(text, kMaxReplyBytes / 2),
                     run.id, last_bytes(text, kMaxReplyBytes / 2));
}

void close_turn(Transaction& tx, const Document& run, Outcome outcome) {
  const auto agent = run["user_id"].text();
  const auto chat = run["chat_id"].text();
  auto kind = outcome.status == RunStatus::completed ? MessageKind::reply : MessageKind::error;
  if (outcome.status == RunStatus::interrupted) {
    const bool again = requeue(tx, run);
    outcome.text +=
        again ? " The agent takes the message up again." : " It may have run in part; check, then send it again.";
    if (again) kind = MessageKind::notice;
  }
  const auto answered = tx.db.strings("DELETE FROM delivery WHERE agent = ? AND chat = ? AND run = ? RETURNING message",
                                      {agent, chat, run.id});
  // A turn that fails tells the agent nothing, so an earlier warning stays due.
  tx.db.execute("UPDATE conversation SET run = NULL, cut_off = iif(?, cut_off, ?) WHERE agent = ? AND chat = ?",
                {outcome.status == RunStatus::failed, outcome.status == RunStatus::interrupted, agent, chat});
  auto line = get_document(tx.db, run["message_id"].text());
  line.frontmatter["kind"] = name_of(kind);
  line.frontmatter["_answers"] = json::array(answered.begin(), answered.end());
  line.body = closing_text(run, outcome);
  save_document(tx, line);
}

// Whoever waits for an answer to these learns that none will come.
void drop_waiting(Transaction& tx, const UserId& agent, const ChatId& chat, std::string_view reason) {
  const auto dropped = tx.db.strings(
      "DELETE FROM delivery WHERE agent = ? AND chat = ? AND run IS NULL RETURNING message", {agent, chat});
  if (dropped.empty()) return;
  auto notice = blank_message(get_document(tx.db, chat.str()).project, chat, MessageKind::error,
                              fmt::format("Not answered: {}.", reason));
  notice.frontmatter["_answers"] = json::array(dropped.begin(), dropped.end());
  insert_document(tx, notice, agent);
}

int64_t free_turns(Database& db) {
  return db.integer("SELECT max_turns - (SELECT count(*) FROM conversation WHERE run IS NOT NULL) FROM admission");
}

std::vector<Document> running_in(Database& db, const ProjectId& project, const Condition& which = {}) {
  return list_documents(
      db, {in_collection(project, "run").also(field_is("status", name_of(RunStatus::running))).also(which)});
}

}  // namespace

void deliver(Transaction& tx, const Document& message, const UserId& agent) {
  tx.db.execute("INSERT INTO delivery (agent, chat, message) VALUES (?, ?, ?)",
                {agent, message["chat_id"].text(), message.id});
  start_waiting_turns(tx, agent);
}

void withdraw(Transaction& tx, const MessageId& message) {
  tx.db.execute("DELETE FROM delivery WHERE message = ?", {message});
}

void start_waiting_turns(Transaction& tx, const UserId& agent) {
  std::optional<Document> document;
  for (;;) {
    const auto chat = tx.db.strings(
        "SELECT chat FROM delivery WHERE agent = ?1 AND run IS NULL AND chat NOT IN"
        " (SELECT chat FROM conversation WHERE agent = ?1 AND run IS NOT NULL) ORDER BY seq LIMIT 1",
        {agent});
    if (chat.empty() || free_turns(tx.db) <= 0) return;
    if (!document) document = get_document(tx.db, agent.str());
    const auto under_way =
        tx.db.integer("SELECT count(*) FROM conversation WHERE agent = ? AND run IS NOT NULL", {agent});
    if (under_way >= (*document)["concurrency_limit"].integer() || is_paused(tx.db, document->project)) return;
    start_turn(tx, *document, ChatId(chat.front()));
  }
}

void start_waiting_turns(Transaction& tx) {
  for (const auto& agent :
       tx.db.strings("SELECT agent FROM delivery WHERE run IS NULL GROUP BY agent ORDER BY min(seq)")) {
    if (free_turns(tx.db) <= 0) return;
    start_waiting_turns(tx, UserId(agent));
  }
}

void admit_turns(Transaction& tx, int64_t at_most) {
  tx.db.execute("UPDATE admission SET max_turns = ?", {at_most});
  start_waiting_turns(tx);
}

bool is_paused(Database& db, const ProjectId& project) {
  return db.integer("SELECT 1 FROM pause WHERE project IN ('', ?)", {project}) != 0;
}

void finish_run(Transaction& tx, const RunId& id, const Outcome& outcome) {
  constexpr size_t kMaxErrorBytes = 2000;
  auto run = find_document(tx.db, id.str());
  if (!run || !is_running(*run)) return;
  run->frontmatter["status"] = name_of(outcome.status);
  run->frontmatter["ended_at"] = to_timestamp(tx.now);
  if (outcome.status != RunStatus::completed) run->frontmatter["error"] = first_bytes(outcome.text, kMaxErrorBytes);
  save_document(tx, *run);
  if (!(*run)["chat_id"]) return;
  close_turn(tx, *run, outcome);
  // Others can have been waiting for this turn's place only if the server was full.
  if (free_turns(tx.db) == 1) return start_waiting_turns(tx);
  start_waiting_turns(tx, UserId((*run)["user_id"].text()));
}

void interrupt_runs(Transaction& tx, const ProjectId& project, const std::string& reason) {
  for (const auto& run : running_in(tx.db, project)) finish_run(tx, RunId(run.id), {RunStatus::interrupted, reason});
}

void recover_runs(Transaction& tx) {
  for (const auto& project : list_documents(tx.db, {in_collection({}, "project")})) {
    interrupt_runs(tx, ProjectId(project.id), "Karsa restarted during this run.");
  }
}

void end_conversations(Transaction& tx, const ChatId& chat, const UserId& agent, std::string_view reason) {
  constexpr std::string_view kWhich = "WHERE chat = ?1 AND ?2 IN ('', agent)";
  for (const auto& waiting :
       tx.db.strings(fmt::format("SELECT DISTINCT agent FROM delivery {}", kWhich), {chat, agent})) {
    drop_waiting(tx, UserId(waiting), chat, reason);
  }
  for (const auto& run :
       tx.db.strings(fmt::format("SELECT run FROM conversation {} AND run IS NOT NULL", kWhich), {chat, agent})) {
    finish_run(tx, RunId(run), {RunStatus::cancelled, std::string(reason)});
  }
  tx.db.execute(fmt::format("DELETE FROM conversation {}", kWhich), {chat, agent});
}

void drop_persons_work(Transaction& tx, const ProjectId& project, const Document& person) {
  const auto reason = fmt::format("@{} left the project.", person.slug());
  const auto turns = tx.db.strings(
      "DELETE FROM delivery WHERE EXISTS (SELECT 1 FROM document WHERE id = message AND project = ?"
      " AND frontmatter ->> '$._created_by' = ?) RETURNING run",
      {project, person.id});
  // A turn may hold other people's messages too, and an interrupted one takes those up again.
  for (const auto& run : turns) finish_run(tx, RunId(run), {RunStatus::interrupted, reason});
  for (const auto& run : running_in(tx.db, project, field_is("_created_by", person.id))) {
    finish_run(tx, RunId(run.id), {RunStatus::cancelled, reason});
  }
}

void drop_agents_work(Transaction& tx, const Document& agent) {
  const auto reason = fmt::format("@{} was deleted", agent.slug());
  for (const auto& chat : tx.db.strings("SELECT DISTINCT chat FROM delivery WHERE agent = ?", {agent.id})) {
    drop_waiting(tx, UserId(agent.id), ChatId(chat), reason);
  }
  for (const auto& run : running_in(tx.db, agent.project, field_is("user_id", agent.id))) {
    finish_run(tx, RunId(run.id), {RunStatus::cancelled, reason});
  }
  tx.db.execute("DELETE FROM conversation WHERE agent = ?", {agent.id});
}

}  // namespace karsa
