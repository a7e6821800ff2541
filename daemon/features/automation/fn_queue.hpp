// Each subscriber's events, in order and one at a time. An event stays pending until its fn has returned or its
// task has ended. A subscriber has a row in `fn_call` while it is busy with one, or waits for a place.
#pragma once

#include "features/runs/runs.hpp"

namespace karsa {

void declare_backlog_ops(Registry& registry);

// A zero cursor is a timer's tick; those do not pile up.
void add_pending_event(Transaction& tx, const Document& subscriber, Cursor event);
void resume_subscriber(Transaction& tx, const SubscriberId& id);
void start_waiting_fn_calls(Transaction& tx);
void release_events(Transaction& tx, std::string_view hold);

// A call that no subscriber makes.
Document begin_fn_call(Transaction& tx, const Document& fn, const json::value& input);
// As JSON text.
std::string input_of(Database& db, const Document& run);
void close_fn_call(Transaction& tx, const Document& run, const Outcome& outcome);
// If a subscriber made the task, it goes on to its next event.
void end_handover(Transaction& tx, const TaskId& task);

}  // namespace karsa
