// From a message to a run, and from the run's end to the next. A message stays a `delivery` until a run has
// dealt with it, so none is lost, and a conversation has one run at a time.
#pragma once

#include "features/runs/runs.hpp"

namespace karsa {

// Starts a turn if the agent is free; otherwise the message steers the turn under way or waits for the next.
// `cause` is null for a person's own message, which nothing holds back.
void deliver(Transaction& tx, const Document& message, const UserId& agent, const Cause* cause = nullptr,
             std::string_view hold = "");
// Takes back a message that no run has taken.
void withdraw(Transaction& tx, const MessageId& message);
void start_waiting_turns(Transaction& tx, const UserId& agent);
// For every agent, those who have waited longest first.
void start_waiting_turns(Transaction& tx);
// The chat's part in the end of a run.
void close_chat_turn(Transaction& tx, const Document& run, Outcome outcome);
// Whoever waits for an answer to these learns that none will come.
void drop_waiting(Transaction& tx, const UserId& agent, const ChatId& chat, std::string_view reason);
void drop_all_waiting(Transaction& tx, const UserId& agent, std::string_view reason);

}  // namespace karsa
