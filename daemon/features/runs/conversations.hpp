// A harness's memory of a chat or a task, and the line in a chat that stands for each of its turns.
#pragma once

#include "features/chat/messages.hpp"
#include "features/runs/runs.hpp"

namespace karsa {

// `fields` has the run's `chat_id`, and its `task_id` if it has one. `line` has more for the progress line.
Document begin_turn(Transaction& tx, const Document& agent, Cause cause, json::object fields, json::object line);
// Frees the conversation, and puts the outcome in the place of the progress line. Returns that message.
Document end_turn(Transaction& tx, const Document& run, const Outcome& outcome, MessageKind kind,
                  const std::vector<std::string>& answered = {});
int64_t turns_under_way(Database& db, const Document& agent, Trigger trigger);

}  // namespace karsa
