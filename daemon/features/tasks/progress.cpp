#include "features/tasks/progress.hpp"

#include <deque>

#include "base/text.hpp"
#include "features/agents/people.hpp"
#include "features/approvals/approvals.hpp"
#include "features/automation/fn_queue.hpp"
#include "features/chat/chats.hpp"
#include "features/runs/ending.hpp"
#include "features/tasks/awaited_events.hpp"
#include "features/tasks/dependencies.hpp"
#include "features/tasks/series.hpp"
#include "features/tasks/task_queue.hpp"
#include "features/teams/mail.hpp"
#include "features/teams/mail_turns.hpp"
#include "features/time/alarms.hpp"

namespace karsa {
namespace {

void set_status(Transaction& tx, Document& task, TaskStatus status, std::string_view reason) {
  task.frontmatter["status"] = name_of(status);
  task.set("reason", text_or_null(first_bytes(reason, 2000)));
  task.set("_claim", nullptr);
  if (status != TaskStatus::blocked) task.set("_waits_for", nullptr);
  if (status != TaskStatus::ready) task.set("_retry_at", nullptr);
  save_document(tx, task);
  follow_status(tx, task);
}

struct Review {
  TaskId task;
  // Otherwise a ready task need not look through all of its dependencies each time that one of them moves on.
  bool may_have_lost = true;
};

// Blocks the task or lifts its block, as its dependencies and cards now stand. Returns whether nothing holds it up.
bool is_free(Transaction& tx, Document& task, bool may_have_lost) {
  if (status_of(task) != TaskStatus::ready && !task["_waits_for"]) return false;
  if (task["_waits_for"] == "approval" || task["_waits_for"] == "answer") {
    const auto run = find_document(tx.db, task["_run_id"].text());
    if (run && (waits_for_decision(tx.db, *run) || (task["_waits_for"] == "answer" && awaits_answer(tx.db, *run))))
      return false;
  }
  const bool is_ready = status_of(task) == TaskStatus::ready;
  const auto lost = task["repeat"] || (is_ready && !may_have_lost) ? std::nullopt : lost_dependency(tx.db, task);
  if (!lost) {
    if (!is_ready) set_status(tx, task, TaskStatus::ready, "");
    return task["repeat"] || (!awaits_event(task) && unmet_dependencies(tx.db, task, 1).empty());
  }
  const auto reason = fmt::format("its dependency {} is {}", lost->id, (*lost)["status"].text());
  task.frontmatter["_waits_for"] = "dependency";
  if (task["reason"] != reason) set_status(tx, task, TaskStatus::blocked, reason);
  return false;
}

// Returns the agent whose queue it is in, if any.
UserId place(Transaction& tx, Document& task, bool may_have_lost) {
  clear_alarm(tx, AlarmKind::task, task.id);
  if (is_free(tx, task, may_have_lost)) {
    const auto due = from_timestamp(std::max(task["_due"].text(), task["_retry_at"].text()));
    if (due && *due > tx.now) {
      set_alarm(tx, AlarmKind::task, task.id, *due);
    } else if (!task["repeat"]) {
      return enqueue(tx, task);
    } else {
      advance_series(tx, task);
    }
  }
  dequeue(tx, task.id);
  return {};
}

std::vector<Document> open_tasks(Database& db, const ProjectId& project, const Condition& which) {
  return list_documents(db, {in_collection(project, "task")
                                 .also({field_sql("status") + " IN ('ready', 'in_progress', 'blocked')", {}})
                                 .also(which)});
}

}  // namespace

// A list and not recursion, since a line of dependencies may be thousands long.
void review_task(Transaction& tx, const TaskId& id) {
  std::set<UserId> agents;
  for (std::deque due{Review{id}}; !due.empty(); due.pop_front()) {
    const auto [next, may_have_lost] = due.front();
    auto task = find_document(tx.db, next.str());
    if (!task) {
      clear_alarm(tx, AlarmKind::task, next.str());
      dequeue(tx, next.str());
      continue;
    }
    const auto before = status_of(*task);
    agents.insert(place(tx, *task, may_have_lost));
    if (next != id && status_of(*task) == before) continue;
    for (auto& dependant : dependants_of(tx.db, task->id)) due.push_back({std::move(dependant), is_lost(*task)});
  }
  for (const auto& agent : agents) {
    if (agent) start_waiting_tasks(tx, agent);
  }
}

void move_task(Transaction& tx, Document& task, TaskStatus status, std::string_view reason) {
  set_status(tx, task, status, reason);
  review_task(tx, TaskId(task.id));
}

void follow_status(Transaction& tx, const Document& task) {
  if (has_ended(task)) {
    tx.emit(task.project, "karsa/task/finished",
            json::object{{"task_id", task.id},
                         {"status", task["status"].value()},
                         {"assignee_id", task["assignee_id"].value()},
                         {"series_id", task["series_id"].value()}});
    forget_work_on(tx, task);
  } else if (status_of(task) == TaskStatus::blocked || status_of(task) == TaskStatus::todo) {
    end_handover(tx, TaskId(task.id));
  }
}

void forget_work_on(Transaction& tx, const Document& task) {
  tx.db.execute("DELETE FROM loan WHERE thread = ?", {task.id});
  forgive(tx, debts_in(tx.db, task.id), "the task in which it was read has ended");
  tx.db.execute("UPDATE mail SET thread = '' WHERE thread = ? AND thread != ''", {task.id});
  // One whose turn is still to be closed goes with that.
  tx.db.execute("DELETE FROM conversation WHERE thread = ? AND run IS NULL", {task.id});
  if (status_of(task) != TaskStatus::done)
    withdraw_cards(tx, task.project, field_is("task_id", task.id).also({field_sql("kind") + " != 'memory'", {}}));
  end_handover(tx, TaskId(task.id));
}

void add_task_note(Transaction& tx, const TaskId& id, const Document& message) {
  auto task = find_document(tx.db, id.str());
  if (!task || has_ended(*task)) return;
  task->frontmatter.emplace("_notes", json::array{}).first->value().as_array().emplace_back(message.id);
  stamp_cause({.outside = message["_outside"].is_true()}, *task);
  save_document(tx, *task);
  review_task(tx, id);
}

void note_news_for(Transaction& tx, const TaskId& id, bool is_outside) {
  if (auto task = get_document(tx.db, id.str()); is_outside && !task["_outside"]) {
    stamp_cause({.outside = true}, task);
    save_document(tx, task);
  }
  review_task(tx, id);
}

ChatId chat_for(Transaction& tx, const Document& task) {
  if (find_document(tx.db, task["chat_id"].text())) return ChatId(task["chat_id"].text());
  auto chat = chats().blank(task.project, {{"title", task["title"].value()}});
  chat.set("_outside", task["_outside"].value());
  insert_document(tx, chat, person_behind(tx.db, task.project, cause_of_task(task)));
  return ChatId(chat.id);
}

// All are cancelled before any run ends, or its place would go to the next of them.
void cancel_tasks(Transaction& tx, const ProjectId& project, const Condition& which, const std::string& reason) {
  auto doomed = open_tasks(tx.db, project, which);
  for (const auto& task : doomed) dequeue(tx, task.id);
  for (auto& task : doomed) {
    task = get_document(tx.db, task.id);  // cancelling one can have started the next
    set_status(tx, task, TaskStatus::cancelled, reason);
  }
  for (const auto& task : doomed) {
    finish_run(tx, RunId(task["_run_id"].text()), {RunStatus::cancelled, reason});
    review_task(tx, TaskId(task.id));
  }
}

void block_tasks_assigned_to(Transaction& tx, const ProjectId& project, const Document& user) {
  const auto reason =
      fmt::format("its assignee @{} is no longer in the project; give it another and retry it", user.slug());
  for (const auto& listed : open_tasks(tx.db, project, field_is("assignee_id", user.id))) {
    // Blocking one can have changed the next.
    auto task = get_document(tx.db, listed.id);
    task.set("_waits_for", nullptr);
    move_task(tx, task, TaskStatus::blocked, reason);
  }
}

void block_tasks_of(Transaction& tx, const Document& agent) {
  block_tasks_assigned_to(tx, agent.project, agent);
  // Without it, nothing would bound the work that it had handed to others.
  cancel_tasks(
      tx, agent.project,
      {"instr(frontmatter -> '$._authors', ?) > 0 AND frontmatter ->> '$.assignee_id' IS NOT ?", {agent.id, agent.id}},
      fmt::format("its author @{} was deleted", agent.slug()));
}

}  // namespace karsa
