// Which messages between agents a person has to see first.
#pragma once

#include "features/teams/mail.hpp"

namespace karsa {

// What a project does with messages between its workspaces.
BOOST_DEFINE_ENUM_CLASS(Relay, deliver, ask, refuse)

// These stop the call, for good or for a card that its recipients cannot read.
void supervise(const Call& call, const Recipients& to, std::string_view text);
json::value send_supervised(Call& call, const Recipients& to, Letter letter);
// A task that an agent writes is a message to its assignee. `before` is blank for a new one.
void supervise_task(const Call& call, const Document& before, const Document& task);
// An agent in a workspace needs a person to put its own hands, or a command, anywhere else that it did not make.
void require_leave_to_work_in(const Call& call, const WorkspaceId& place);
// An answer goes back the way that its question was let through.
void supervise_answer(const Call& call, const Debt& debt, std::string_view text);
// For a turn's last words. Returns the card, if they are held.
ApprovalId hold_answer(Transaction& tx, const Document& run, const Debt& debt, const std::string& text);

}  // namespace karsa
