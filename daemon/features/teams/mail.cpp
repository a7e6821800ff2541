#include "features/teams/mail.hpp"

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/agents/people.hpp"
#include "features/automation/matching.hpp"
#include "features/automation/subscribers.hpp"
#include "features/guests/grants.hpp"
#include "features/notifications/notifications.hpp"
#include "features/runs/turns.hpp"
#include "features/tasks/progress.hpp"
#include "features/teams/places.hpp"

namespace karsa {
namespace {

constexpr int64_t kMaxUnread = 1000;
constexpr std::string_view kAddMail =
    "INSERT INTO mail (message, recipient, unread, owed, outside, thread, sender, sent_from) VALUES (?, ?, 1, ?, ?, ?, "
    "?, ?)";

// A letter on its way to one recipient.
struct Passage {
  const Sender& sender;
  const Letter& letter;
  const Document& message;
  std::string thread;  // the conversation that it is kept for, if any
  Cause cause;         // of the turn that it brings about
};

bool is_quiet(MessageKind kind) { return kind == MessageKind::report || kind == MessageKind::note; }

Document post(Transaction& tx, const Sender& sender, const Recipients& to, const ChatId& chat, const Letter& letter) {
  auto message = blank_message(to.project, chat, letter.kind, letter.text);
  json::array ids;
  for (const auto& user : to.users) ids.emplace_back(user.id);
  message.frontmatter["to"] = std::move(ids);
  if (sender.run && sender.run->project == to.project)
    message.set("_workspace_id", (*sender.run)["workspace_id"].value());
  if (const auto fn = sender.run ? find_document(tx.db, (*sender.run)["fn_id"].text()) : std::nullopt)
    message.frontmatter["_from"] = "sensor:" + fn->slug();
  merge_patch(message.frontmatter, letter.fields);
  stamp_cause(sender.cause, message);
  insert_document(tx, message, sender.user);
  return message;
}

void wake(Transaction& tx, const Document& agent, const Passage& passage) {
  const UserId id(agent.id);
  if (passage.thread.starts_with("task_")) return note_news_for(tx, TaskId(passage.thread), passage.cause.outside);
  // A run that waits for mail gets it, and no second turn starts beside that one.
  auto holds = tx.db.strings("SELECT run FROM mail_waiter WHERE agent = ?1 AND (thread IN ('', ?2) OR ?2 = '')",
                             {id, passage.thread});
  if (const auto subscriber = own_subscriber(tx.db, agent, Notify::chat); !is_listening(subscriber))
    holds = {subscriber.id};
  deliver(tx, passage.message, id,
          passage.sender.run || is_grant(passage.sender.user) || passage.letter.kind == MessageKind::answer
              ? &passage.cause
              : nullptr,
          holds.empty() ? "" : holds.front());
}

void hand_over(Transaction& tx, const Document& user, const Passage& passage) {
  const auto& [sender, letter, message, thread, cause] = passage;
  const bool is_person = user["kind"] == name_of(UserType::person);
  // Only an ask that was meant for it alone runs as a command.
  const bool is_deaf =
      !is_person && runs_commands(tx.db, user) && (letter.kind != MessageKind::ask || letter.is_broadcast);
  const bool is_owed = !is_quiet(letter.kind) && letter.kind != MessageKind::answer && !letter.is_comment &&
                       !(is_deaf && letter.is_broadcast);
  if (is_owed || !is_person) {
    tx.db.execute(kAddMail, {message.id, user.id, is_owed, cause.outside, is_deaf ? "" : thread, sender.user,
                             sender.run ? thread_of(*sender.run) : ""});
  }
  if (!is_person) {
    // A guest finds it when it reads its channel.
    if (!is_quiet(letter.kind) && !is_deaf && !letter.is_silent && !is_grant(UserId(user.id))) wake(tx, user, passage);
    return;
  }
  notify(tx, {.person = UserId(user.id),
              .project = message.project,
              .title = fmt::format("{} from {}", name_of(letter.kind), handle_of(tx.db, sender.user.str())),
              .body = is_owed ? fmt::format("{}\nAnswer with `karsa reply {} TEXT`.", message.body, message.id)
                              : message.body,
              .link = link_to(get_document(tx.db, message["chat_id"].text())),
              .chat = ChatId(message["chat_id"].text()),
              .from = sender.user,
              .is_outside = cause.outside});
}

// Empty if that conversation is over, or has gone to another agent.
std::optional<Document> conversation_of(Database& db, const Document& asker, std::string_view thread) {
  auto found = find_document(db, thread);
  if (!found || found->collection == "fn") return std::nullopt;
  if (found->collection == "chat")
    return !is_team_chat(*found) || find_document(db, (*found)["user_id"].text()) ? found : std::nullopt;
  const bool goes_on =
      status_of(*found) == TaskStatus::in_progress || status_of(*found) == TaskStatus::ready || (*found)["_waits_for"];
  return goes_on && (!(*found)["assignee_id"] || (*found)["assignee_id"] == asker.id) ? found : std::nullopt;
}

Debt debt_in(Database& db, const Rows& row) {
  return {get_document(db, row.text(0)), UserId(row.text(1)), row.string(2)};
}

void clear_debt(Transaction& tx, const Debt& debt) {
  tx.db.execute("UPDATE mail SET owed = 0 WHERE message = ? AND recipient = ?", {debt.message.id, debt.debtor});
  mark_as_read(tx, debt.debtor, "", MessageId(debt.message.id));
}

void drop_if_settled(Transaction& tx, const UserId& user, std::string_view message) {
  tx.db.execute("DELETE FROM mail WHERE message = ? AND recipient = ? AND NOT unread AND NOT owed", {message, user});
}

}  // namespace

Sender sender_of(const Call& call) {
  Sender sender{call.caller.user, find_document(call.tx.db, call.caller.run.str()), call.tx.cause};
  if (sender.run && call.caller.is_person()) {
    sender.user = UserId((*sender.run)["user_id"].text());
    sender.cause = consequence_of(*sender.run);
    sender.cause.add_author(sender.user);
  }
  return sender;
}

std::string letter_text(std::string_view given) {
  given = trim(without_bom(given));
  if (given.empty()) fail(Reason::invalid, "the message is empty");
  if (given.size() > kMaxLetterBytes)
    fail(Reason::too_large, "a message has at most 64 KiB; put more in a file, and name that");
  return std::string(given);
}

Document send_letter(Transaction& tx, const Sender& sender, const Recipients& to, Letter letter) {
  for (const auto& user : to.users) {
    if (!sender.cause.authors.empty() && count_unread(tx.db, UserId(user.id)) >= kMaxUnread)
      fail(Reason::too_large, "@{} has {} unread messages, and takes no more until it has read some", user.slug(),
           kMaxUnread);
  }
  const CauseScope scope(tx, sender.cause);
  auto message = post(tx, sender, to, to.channel ? to.channel : team_chat(tx, to.project, to.place), letter);
  for (const auto& user : to.users) hand_over(tx, user, {sender, letter, message, "", sender.cause});
  return message;
}

Document send_back(Transaction& tx, const Sender& sender, const Debt& debt, Letter letter) {
  const CauseScope scope(tx, sender.cause);
  letter.fields["reply_to"] = debt.message.id;
  const auto asker = find_document(tx.db, debt.message.creator().str());
  if (!asker || asker->collection != "user" || is_done(*asker))
    return post(tx, sender, {debt.message.project}, ChatId(debt.message["chat_id"].text()), letter);

  const auto conversation = conversation_of(tx.db, *asker, debt.asked_in);
  ChatId chat(debt.message["chat_id"].text());
  if (conversation) {
    const ChatId its(conversation->collection == "chat" ? conversation->id : (*conversation)["chat_id"].text());
    if (find_document(tx.db, its.str())) chat = its;
  } else if (asker->project) {
    chat = team_chat(tx, asker->project, WorkspaceId((*asker)["workspace_id"].text()));
  }
  auto message = post(tx, sender, {asker->project ? asker->project : debt.message.project, {*asker}}, chat, letter);
  // It goes on with its own work, under the bounds that it had when it asked, as after any call that it makes.
  auto cause = sender.cause;
  cause.authors.clear();
  cause.absorb(debt.message.frontmatter);
  hand_over(tx, *asker, {sender, letter, message, conversation ? conversation->id : "", cause});
  return message;
}

void settle_quietly(Transaction& tx, const Debt& debt, const Document& message) {
  clear_debt(tx, debt);
  const auto asker = find_document(tx.db, debt.message.creator().str());
  if (!asker || (*asker)["kind"] != name_of(UserType::agent)) return;
  const bool is_for_task = debt.asked_in.starts_with("task_") && conversation_of(tx.db, *asker, debt.asked_in);
  tx.db.execute(kAddMail, {message.id, asker->id, false, message["_outside"].is_true(),
                           is_for_task ? debt.asked_in : "", message.creator(), ""});
  if (is_for_task) note_news_for(tx, TaskId(debt.asked_in), message["_outside"].is_true());
}

Document answer(Transaction& tx, const Sender& sender, const Debt& debt, std::string text) {
  clear_debt(tx, debt);
  auto message = send_back(tx, sender, debt, {.kind = MessageKind::answer, .text = std::move(text)});
  // One that has gone to another agent does not get the answer, but has waited for it.
  if (debt.asked_in.starts_with("task_")) review_task(tx, TaskId(debt.asked_in));
  return message;
}

std::vector<Debt> debts_of(Database& db, const ProjectId& project, const UserId& debtor) {
  std::vector<Debt> debts;
  for (auto rows = db.query("SELECT message, recipient, sent_from FROM mail WHERE recipient = ? AND owed ORDER BY seq",
                            {debtor});
       rows.next();) {
    if (auto debt = debt_in(db, rows); debt.message.project == project) debts.push_back(std::move(debt));
  }
  return debts;
}

std::optional<Debt> find_debt(Database& db, const UserId& debtor, const Document& message) {
  auto rows = db.query("SELECT message, recipient, sent_from FROM mail WHERE message = ? AND recipient = ? AND owed",
                       {message.id, debtor});
  return rows.next() ? std::optional(debt_in(db, rows)) : std::nullopt;
}

void forgive(Transaction& tx, const std::vector<Debt>& debts, std::string_view reason) {
  for (const auto& debt : debts) {
    // Settling one can have settled the next.
    if (find_debt(tx.db, debt.debtor, debt.message))
      answer(tx, {debt.debtor, std::nullopt, tx.cause}, debt, fmt::format("Not answered: {}.", reason));
  }
}

std::vector<Debt> debts_in(Database& db, std::string_view thread, const UserId& debtor) {
  std::vector<Debt> debts;
  for (auto rows = db.query("SELECT message, recipient, sent_from FROM mail INDEXED BY mail_by_sender WHERE owed AND "
                            "?2 IN ('', recipient)"
                            " AND (thread = ?1 OR EXISTS (SELECT 1 FROM document WHERE id = message AND frontmatter "
                            "->> '$.chat_id' = ?1))"
                            " ORDER BY seq",
                            {thread, debtor});
       rows.next();)
    debts.push_back(debt_in(db, rows));
  return debts;
}

void close_mailbox(Transaction& tx, const ProjectId& project, const UserId& user, std::string_view reason) {
  forgive(tx, debts_of(tx.db, project, user), reason);
  tx.db.execute("DELETE FROM mail WHERE recipient = ? AND (SELECT project FROM document WHERE id = message) = ?",
                {user, project});
}

std::vector<Document> unread_mail(Database& db, const ProjectId& project, const UserId& reader, std::string_view thread,
                                  int64_t limit) {
  std::vector<Document> messages;
  for (const auto& id : db.strings(
           "SELECT message FROM mail JOIN document ON id = message WHERE recipient = ?1 AND unread AND run IS NULL"
           " AND (thread IN ('', ?2) OR ?2 = '') AND +project = ?3 ORDER BY mail.seq LIMIT ?4",
           {reader, thread, project, limit}))
    messages.push_back(get_document(db, id));
  return messages;
}

int64_t count_unread(Database& db, const UserId& reader) {
  return db.integer("SELECT count(*) FROM mail WHERE recipient = ? AND unread AND run IS NULL", {reader});
}

void mark_as_read(Transaction& tx, const UserId& reader, std::string_view thread, const MessageId& message) {
  tx.db.execute("UPDATE mail SET unread = 0, run = NULL, thread = ? WHERE message = ? AND recipient = ?",
                {thread, message, reader});
  tx.db.execute("DELETE FROM delivery WHERE agent = ? AND message = ? AND run IS NULL", {reader, message});
  drop_if_settled(tx, reader, message.str());
}

json::value as_sent(Database& db, const Document& message) {
  const auto woken = db.strings(
      "SELECT recipient FROM mail WHERE message = ?1 AND (thread != '' OR EXISTS"
      " (SELECT 1 FROM delivery WHERE agent = recipient AND delivery.message = ?1"
      " AND (hold IS NULL OR hold IN (SELECT run FROM mail_waiter))))",
      {message.id});
  auto result = to_json(message);
  result.as_object()["woken"] = json::array(woken.begin(), woken.end());
  return result;
}

}  // namespace karsa
