// What a model is told at the start of a turn. Karsa's words and people's stand bare; all others are fenced.
#pragma once

#include "store/documents.hpp"

namespace karsa {

// "[karsa from=@ann id=msg_… kind=ask] text". The text cannot forge another such header, and never stands
// first, where a harness would take /x as a command of its own.
std::string envelope(std::string_view sender, std::string_view id, std::string_view kind, std::string_view text);
// "@ann", or such as "sensor:nightly".
std::string sender_name(Database& db, const Document& message_or_task);
std::string karsas_note(std::string_view text);

std::string message_for_model(Database& db, const Document& message, const UserId& reader);
std::string task_for_model(Database& db, const Document& task, const UserId& reader);
// What the conversation's earlier turns said and did, for one that has to leave its session behind.
std::string recap_for_model(Database& db, const Document& run, std::string_view why);

}  // namespace karsa
