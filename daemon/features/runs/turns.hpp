// From a message to a run, and from the run's end to the next. A message stays a `delivery` until a run has
// dealt with it, so none is lost, and a conversation has one run at a time.
#pragma once

#include "features/runs/runs.hpp"

namespace karsa {

struct Outcome {
  RunStatus status = RunStatus::failed;
  std::string text;  // the reply, or the cause and the fix
};

// Starts a turn if the agent is free; otherwise the message steers the turn under way or waits for the next.
void deliver(Transaction& tx, const Document& message, const UserId& agent);
// Takes back a message that no run has taken.
void withdraw(Transaction& tx, const MessageId& message);
void start_waiting_turns(Transaction& tx, const UserId& agent);
// For every agent, those who have waited longest first.
void start_waiting_turns(Transaction& tx);
// The cap on turns across the server. Those beyond it wait.
void admit_turns(Transaction& tx, int64_t at_most);
bool is_paused(Database& db, const ProjectId& project);

// Does nothing to a run that has ended already.
void finish_run(Transaction& tx, const RunId& id, const Outcome& outcome);
// At start-up: whatever was running is interrupted, and its messages are taken up again.
void recover_runs(Transaction& tx);
void interrupt_runs(Transaction& tx, const ProjectId& project, const std::string& reason);

// Cancels their turns and forgets their sessions. An empty `agent` stands for all in the chat.
void end_conversations(Transaction& tx, const ChatId& chat, const UserId& agent, std::string_view reason);
void drop_persons_work(Transaction& tx, const ProjectId& project, const Document& person);
void drop_agents_work(Transaction& tx, const Document& agent);

}  // namespace karsa
