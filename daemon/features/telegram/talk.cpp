#include "features/telegram/talk.hpp"

#include "features/agents/agents.hpp"
#include "features/approvals/approvals.hpp"
#include "features/chat/mentions.hpp"
#include "features/telegram/cards.hpp"
#include "features/telegram/outbox.hpp"

namespace karsa::telegram {
namespace {

Errand answer(const Pairing& pairing, const Document& card, std::string_view text) {
  if (kind_of_card(card) != ApprovalKind::question) fail(Reason::invalid, "A reply decides no card; use its buttons.");
  return decision_on(pairing, card, {{"decision", "approve"}, {"answer", text}});
}

// The mail that the notification tells of, if the person owes it an answer.
std::vector<std::string> owed_mail(Database& db, const Pairing& pairing, const Document& notification) {
  return db.strings("SELECT message FROM mail WHERE recipient = ? AND owed AND sender = ? AND instr(?, message) > 0",
                    {pairing.person, notification.creator(), notification.body});
}

// A reply to a command's output is not meant as a command.
std::string addressee(Database& db, const Pairing& pairing, const std::optional<Document>& replied_to) {
  const auto author = replied_to ? find_document(db, replied_to->creator().str()) : std::nullopt;
  if (author && (*author)["kind"] == name_of(UserType::agent) && !runs_commands(db, *author)) return author->id;
  const auto recipient = pairing.connection["settings"]["recipient"];
  return (recipient ? recipient : pairing.connection["user_id"]).string();
}

void say_if_posted_elsewhere(Transaction& tx, const Pairing& to, JsonView message) {
  const auto fields = message["frontmatter"];
  if (fields["chat_id"] != to.chat.str())
    say(tx, to, {said(fields["to"].items().empty() ? "Posted in that chat. It woke nobody." : "Posted in that chat.")});
}

}  // namespace

Errand pass_on(Transaction& tx, const Pairing& pairing, std::string_view text, int64_t reply_to) {
  const auto subject = subject_of(tx.db, pairing, reply_to).value_or("");
  const auto replied_to = find_document(tx.db, subject);
  if (!subject.empty() && !replied_to) fail(Reason::not_found, "What you reply to is gone.");
  if (replied_to && replied_to->collection == "approval") return answer(pairing, *replied_to, text);
  if (replied_to && replied_to->collection == "notification") {
    if (const auto mail = owed_mail(tx.db, pairing, *replied_to); !mail.empty()) {
      return {pairing.id,
              "karsa/message/reply",
              {{"id", mail.back()}, {"text", text}},
              [](Transaction& next, const Pairing& to, JsonView /*sent*/) { say(next, to, {said("Answered.")}); }};
    }
  }
  const bool has_chat = replied_to && (*replied_to)["chat_id"];
  json::object fields{{"chat_id", has_chat ? (*replied_to)["chat_id"].string() : chat_of(tx, pairing).str()}};
  if (const auto agent = addressee(tx.db, pairing, replied_to); !agent.empty() && leading_mentions(text).empty())
    fields["to"] = json::array(1, json::value(agent));
  return {pairing.id, "karsa/message/create", {{"frontmatter", fields}, {"body", text}}, say_if_posted_elsewhere};
}

}  // namespace karsa::telegram
