// Mail's part in a turn: what the turn is given, and what its last words answer.
#pragma once

#include "features/runs/runs.hpp"

namespace karsa {

// For a turn that has just begun: the mail that woke it, and what has waited for its agent's next turn.
void take_mail(Transaction& tx, const Document& run);
// The latter, oldest first.
std::vector<std::string> mail_beside_deliveries(Database& db, const Document& run);
// Before the turn's deliveries are removed. Its last words answer what it was asked, unless it has itself asked
// since. Words that a person has to see first are taken out of the outcome.
void close_mail(Transaction& tx, const Document& run, Outcome& outcome);
// For a turn that will not take place: what it would have answered is forgiven.
void skip_mail(Transaction& tx, const UserId& agent, const ChatId& chat, const std::vector<std::string>& messages,
               std::string_view reason);
void stop_waiting_for_mail(Transaction& tx, const RunId& run);

// Whether the run's conversation has asked something that is not answered yet.
bool awaits_answer(Database& db, const Document& run);
// Whether an answer has come for it that no turn has been given.
bool has_new_answer(Database& db, const Document& run);

}  // namespace karsa
