#include "features/runs/conversations.hpp"

#include "base/text.hpp"
#include "features/teams/places.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxReplyBytes = size_t{256} * 1024;

std::string closing_text(const Document& run, const Outcome& outcome) {
  auto text = outcome.status == RunStatus::completed
                  ? outcome.text
                  : fmt::format("{} · {}: {}", run.id, name_of(outcome.status), outcome.text);
  if (text.size() <= kMaxReplyBytes) return text;
  return fmt::format("{}\n[… cut here; `karsa run log {}` has all of it …]\n{}", first_bytes(text, kMaxReplyBytes / 2),
                     run.id, last_bytes(text, kMaxReplyBytes / 2));
}

}  // namespace

Document begin_turn(Transaction& tx, const Document& agent, Cause cause, json::object fields, json::object line) {
  const Document given{.frontmatter = fields};
  const auto id = new_id("exec");
  const auto thread = thread_of(given);
  const auto trigger = given["task_id"] ? Trigger::task : Trigger::chat;
  cause.absorb(agent.frontmatter);
  // The mark sticks. A session from before it stays behind, in the home that marked runs do not have.
  cause.outside =
      tx.db.integer(
          "INSERT INTO conversation (agent, thread, run, is_task, outside, began_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
          " ON CONFLICT DO UPDATE SET run = ?3, session = iif(?5 > outside, '', session), outside = max(outside, ?5) "
          "RETURNING outside",
          {agent.id, thread, id, trigger == Trigger::task, cause.outside, tx.now}) != 0;

  auto message =
      blank_message(agent.project, ChatId(given["chat_id"].text()), MessageKind::progress, id + " · thinking…");
  merge_patch(message.frontmatter, line);
  message.frontmatter["_run_id"] = id;
  fields["message_id"] = message.id;
  fields["workspace_id"] = text_or_null(workspace_for_turn(tx.db, agent, given).str());
  auto run = begin_run(tx, agent, trigger, std::move(cause), std::move(fields), id);
  const CauseScope scope(tx, consequence_of(run));
  insert_document(tx, message, UserId(agent.id));
  return run;
}

Document end_turn(Transaction& tx, const Document& run, const Outcome& outcome, MessageKind kind,
                  const std::vector<std::string>& answered) {
  // A turn that fails tells the agent nothing, so an earlier warning stays due.
  tx.db.execute("UPDATE conversation SET run = NULL, cut_off = iif(?, cut_off, ?) WHERE agent = ? AND thread = ?",
                {outcome.status == RunStatus::failed, outcome.status == RunStatus::interrupted, run["user_id"].text(),
                 thread_of(run)});
  auto line = get_document(tx.db, run["message_id"].text());
  line.frontmatter["kind"] = name_of(kind);
  line.frontmatter["_answers"] = json::array(answered.begin(), answered.end());
  line.body = closing_text(run, outcome);
  stamp_cause(cause_of(run), line);
  save_document(tx, line);
  return line;
}

int64_t turns_under_way(Database& db, const Document& agent, Trigger trigger) {
  return db.integer(
      "SELECT count(*) FROM conversation INDEXED BY conversation_under_way WHERE agent = ? AND run IS NOT NULL AND "
      "is_task = ?",
      {agent.id, trigger == Trigger::task});
}

}  // namespace karsa
