// The `task` collection: what callers may write, and what their writes set off.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(TaskStatus, todo, ready, in_progress, blocked, done, failed, cancelled)

const Collection& tasks();
void declare_task_ops(Registry& registry);

inline TaskStatus status_of(const Document& task) { return enum_named<TaskStatus>(task["status"].text()).value(); }
inline bool has_ended(const Document& task) { return status_of(task) >= TaskStatus::done; }
// With the agents that wrote it, and its mark.
Cause cause_of_task(const Document& task);
// For a task that Karsa makes, from parts that were checked before.
void insert_task(Transaction& tx, Document& task, const Cause& cause, const UserId& creator,
                 TaskStatus status = TaskStatus::ready);
// For a task that has been given another assignee. A run of the one before ends.
void pass_on_task(Transaction& tx, Document& task, const Cause& cause, TaskStatus status);

}  // namespace karsa
