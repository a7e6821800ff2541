// How runs end. Whatever a run held is let go in the transaction that ends it.
#pragma once

#include "features/runs/runs.hpp"

namespace karsa {

// Does nothing to a run that has ended already.
void finish_run(Transaction& tx, const RunId& id, Outcome outcome);
// At start-up: whatever was running is interrupted, and its work is taken up again.
void recover_runs(Transaction& tx);
void interrupt_runs(Transaction& tx, const ProjectId& project, const std::string& reason);
// Cancels their turns and forgets their sessions and marks. An empty `agent` stands for all in the chat.
void end_conversations(Transaction& tx, const ChatId& chat, const UserId& agent, std::string_view reason);
void drop_persons_work(Transaction& tx, const ProjectId& project, const Document& person);
void drop_agents_work(Transaction& tx, const Document& agent);

}  // namespace karsa
