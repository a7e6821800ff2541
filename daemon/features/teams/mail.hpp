// Messages with a recipient: what each has yet to read, and which answers it owes. A row of the table `mail` lasts
// until its message is read and, if it is a debt, answered.
#pragma once

#include "features/chat/messages.hpp"
#include "features/runs/runs.hpp"

namespace karsa {

inline constexpr size_t kMaxLetterBytes = size_t{64} * 1024;

struct Sender {
  UserId user;
  std::optional<Document> run;  // empty for a person or a guest
  Cause cause;
};
// For a call that a person has approved, the agent that asked.
Sender sender_of(const Call& call);

struct Recipients {
  ProjectId project;
  std::vector<Document> users;
  WorkspaceId place;  // where they are woken
  ChatId channel;     // if it goes there, and not to the place's team chat
};

struct Letter {
  MessageKind kind = MessageKind::ask;
  std::string text;
  json::object fields;
  // It wakes, but nobody owes an answer.
  bool is_comment = false;
  bool is_broadcast = false;
  bool is_silent = false;  // its recipient has asked not to be woken
};

struct Debt {
  Document message;
  UserId debtor;
  std::string asked_in;  // the sender's chat or task
};

// Refuses one that is empty or too long.
std::string letter_text(std::string_view given);
Document send_letter(Transaction& tx, const Sender& sender, const Recipients& to, Letter letter);
// Wakes whoever asked, in the conversation in which they did. The debt stays.
Document send_back(Transaction& tx, const Sender& sender, const Debt& debt, Letter letter);
Document answer(Transaction& tx, const Sender& sender, const Debt& debt, std::string text);

// With a message that is stored already. The asker is not woken, but a task of its goes on.
void settle_quietly(Transaction& tx, const Debt& debt, const Document& message);

// Oldest first.
std::vector<Debt> debts_of(Database& db, const ProjectId& project, const UserId& debtor);
std::optional<Debt> find_debt(Database& db, const UserId& debtor, const Document& message);
// Whoever waits for these learns that no answer will come.
void forgive(Transaction& tx, const std::vector<Debt>& debts, std::string_view reason);
// Those that were sent to this chat, or read in this chat or task; with an empty `debtor`, everyone's.
std::vector<Debt> debts_in(Database& db, std::string_view thread, const UserId& debtor = {});
// For one who leaves the project: its debts are forgiven, and what it has not read is dropped.
void close_mailbox(Transaction& tx, const ProjectId& project, const UserId& user, std::string_view reason);

// What a conversation may read; with an empty `thread`, all of it.
std::vector<Document> unread_mail(Database& db, const ProjectId& project, const UserId& reader, std::string_view thread,
                                  int64_t limit);
int64_t count_unread(Database& db, const UserId& reader);
void mark_as_read(Transaction& tx, const UserId& reader, std::string_view thread, const MessageId& message);
// The message as an op's result, with `woken`: the ids of those who get a turn for it.
json::value as_sent(Database& db, const Document& message);

}  // namespace karsa
