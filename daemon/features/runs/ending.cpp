#include "features/runs/ending.hpp"

#include "base/text.hpp"
#include "features/approvals/access.hpp"
#include "features/approvals/approvals.hpp"
#include "features/automation/fn_queue.hpp"
#include "features/guards/replies.hpp"
#include "features/runs/chains.hpp"
#include "features/runs/queue.hpp"
#include "features/runs/turns.hpp"
#include "features/tasks/progress.hpp"
#include "features/tasks/task_queue.hpp"
#include "features/teams/mail.hpp"
#include "features/teams/mail_turns.hpp"
#include "features/usage/budgets.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxErrorBytes = 2000;

void emit_finished(Transaction& tx, const Document& run) {
  json::object payload{{"run_id", run.id}};
  for (const auto* field :
       {"user_id", "trigger", "status", "task_id", "chat_id", "message_id", "fn_id", "subscriber_id", "error"}) {
    if (run[field]) payload[field] = run[field].value();
  }
  tx.emit(run.project, "karsa/run/finished", std::move(payload));
}

void close_turn(Transaction& tx, const Document& run, const Outcome& outcome) {
  const bool others_may_wait = free_turns_for_tasks(tx.db) <= 0;
  run["task_id"] ? close_task_turn(tx, run, outcome) : close_chat_turn(tx, run, outcome);
  if (others_may_wait) return start_waiting_work(tx);
  const UserId agent(run["user_id"].text());
  run["task_id"] ? start_waiting_tasks(tx, agent) : start_waiting_turns(tx, agent);
}

}  // namespace

void finish_run(Transaction& tx, const RunId& id, Outcome outcome) {
  auto run = find_document(tx.db, id.str());
  if (!run || !is_running(*run)) return;
  const CauseScope scope(tx, consequence_of(*run));
  run->frontmatter["status"] = name_of(outcome.status);
  run->frontmatter["ended_at"] = to_timestamp(tx.now);
  // Once, for all that is made of it: the line, the answers, a task's reason and the error. A fn's result is not
  // posted.
  if ((*run)["chat_id"] || outcome.status != RunStatus::completed)
    outcome.text = fit_to_post(tx.db, *run, std::move(outcome.text));
  if (outcome.status != RunStatus::completed) {
    run->frontmatter["error"] = first_bytes(outcome.text, kMaxErrorBytes);
    if (tx.cause.outside) run->frontmatter["_outside"] = true;
  }
  save_document(tx, *run);
  emit_finished(tx, *run);
  tx.db.execute("DELETE FROM ledger WHERE run = ?", {id});
  close_account(tx, *run);
  stop_waiting_for_mail(tx, id);
  if ((*run)["chat_id"]) return close_turn(tx, *run, outcome);
  return_loans(tx, *run);
  if ((*run)["fn_id"]) close_fn_call(tx, *run, outcome);
}

void interrupt_runs(Transaction& tx, const ProjectId& project, const std::string& reason) {
  for (const auto& run : running_in(tx.db, project)) finish_run(tx, RunId(run.id), {RunStatus::interrupted, reason});
}

void recover_runs(Transaction& tx) {
  for (const auto& project : list_documents(tx.db, {in_collection({}, "project")}))
    interrupt_runs(tx, ProjectId(project.id), "Karsa restarted during this run.");
}

void end_conversations(Transaction& tx, const ChatId& chat, const UserId& agent, std::string_view reason) {
  constexpr std::string_view kWhich = "WHERE thread = ?1 AND ?2 IN ('', agent)";
  // Held, or an answer to one who asked in this very chat could start what is about to be dropped.
  tx.db.execute("UPDATE delivery SET hold = ?1 WHERE chat = ?1 AND run IS NULL AND ?2 IN ('', agent)", {chat, agent});
  forgive(tx, debts_in(tx.db, chat.str(), agent), reason);
  for (const auto& waiting :
       tx.db.strings("SELECT DISTINCT agent FROM delivery WHERE chat = ?1 AND ?2 IN ('', agent)", {chat, agent}))
    drop_waiting(tx, UserId(waiting), chat, reason);
  for (const auto& run :
       tx.db.strings(fmt::format("SELECT run FROM conversation {} AND run IS NOT NULL", kWhich), {chat, agent}))
    finish_run(tx, RunId(run), {RunStatus::cancelled, std::string(reason)});
  for (const auto* table : {"conversation", "loan"})
    tx.db.execute(fmt::format("DELETE FROM {} {}", table, kWhich), {chat, agent});
}

void drop_persons_work(Transaction& tx, const ProjectId& project, const Document& person) {
  const auto reason = fmt::format("@{} left the project.", person.slug());
  // Their questions are not answered, which would tell them what the project has done since.
  tx.db.execute("DELETE FROM mail WHERE sender = ? AND (SELECT project FROM document WHERE id = message) = ?",
                {person.id, project});
  const auto turns = tx.db.strings(
      "DELETE FROM delivery WHERE EXISTS (SELECT 1 FROM document WHERE id = message AND project = ?"
      " AND frontmatter ->> '$._created_by' = ?) RETURNING run",
      {project, person.id});
  // A turn may hold other people's messages too, and an interrupted one takes those up again.
  for (const auto& run : turns) finish_run(tx, RunId(run), {RunStatus::interrupted, reason});
  cancel_tasks(tx, project, field_is("_cause.person", person.id), reason);
  block_tasks_assigned_to(tx, project, person);
  withdraw_cards(tx, project, field_is("cause.person", person.id));
  close_mailbox(tx, project, UserId(person.id), fmt::format("@{} left the project", person.slug()));
  for (const auto& run : running_in(tx.db, project, field_is("_created_by", person.id)))
    finish_run(tx, RunId(run.id), {RunStatus::cancelled, reason});
  judge_chains_again(tx, project);
}

void drop_agents_work(Transaction& tx, const Document& agent) {
  const auto reason = fmt::format("@{} was deleted", agent.slug());
  withdraw_cards(tx, agent.project, field_is("user_id", agent.id));
  close_mailbox(tx, agent.project, UserId(agent.id), reason);
  drop_all_waiting(tx, UserId(agent.id), reason);
  // Ending one run would start its next task, so it has room for none while they end.
  auto closed = agent;
  closed.frontmatter["concurrency_limit"] = 0;
  save_document(tx, closed);
  for (const auto& run : running_in(tx.db, agent.project, field_is("user_id", agent.id)))
    finish_run(tx, RunId(run.id), {RunStatus::cancelled, reason});
  for (const auto* table : {"conversation", "loan"})
    tx.db.execute(fmt::format("DELETE FROM {} WHERE agent = ?", table), {agent.id});
  tx.db.execute("DELETE FROM spend WHERE holder = ?", {agent.id});
}

}  // namespace karsa
