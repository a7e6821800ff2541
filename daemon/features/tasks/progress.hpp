// How a task moves on: it waits for its time and its dependencies, and then joins the queue.
#pragma once

#include "features/tasks/tasks.hpp"

namespace karsa {

// Puts the task where it now belongs, does the same for those that this affects, and starts what can start.
void review_task(Transaction& tx, const TaskId& id);
// Saves it with the new status, and reviews it.
void move_task(Transaction& tx, Document& task, TaskStatus status, std::string_view reason = "");
// What a saved change of status sets off.
void follow_status(Transaction& tx, const Document& task);
// Its conversation, loans and cards.
void forget_work_on(Transaction& tx, const Document& task);

// The message goes to the task's next run.
void add_task_note(Transaction& tx, const TaskId& id, const Document& message);
// An answer has come for its next run.
void note_news_for(Transaction& tx, const TaskId& id, bool is_outside);
// Its chat; a new one if it has none.
ChatId chat_for(Transaction& tx, const Document& task);

void cancel_tasks(Transaction& tx, const ProjectId& project, const Condition& which, const std::string& reason);
// For a person who has left.
void block_tasks_assigned_to(Transaction& tx, const ProjectId& project, const Document& user);
// For an agent that has been deleted.
void block_tasks_of(Transaction& tx, const Document& agent);

}  // namespace karsa
