// Mail that agents write. All that is sent is in the params, so it is what the card showed, or the edit.
#include <fmt/format.h>

#include <set>

#include "base/base64.hpp"
#include "base/mail_address.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/files/files.hpp"
#include "features/mailbox/mailbox.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxRecipients = 50;
constexpr size_t kMaxSubjectBytes = 900;
constexpr size_t kMaxBodyBytes = size_t{128} * 1024;
constexpr size_t kMaxReferences = 20;
// Encoded, that is within the 25 MB that most providers take.
constexpr int64_t kMaxAttachedBytes = int64_t{17} << 20U;
// Longer than the connector's own waits, so that a slow server does not make a send uncertain.
constexpr auto kPatience = std::chrono::minutes(15);

std::set<std::string> recipients_of(JsonView mail) {
  std::set<std::string> recipients;
  for (const auto* field : {"to", "cc", "bcc"}) {
    if (mail[field].items().size() > kMaxRecipients)
      fail(Reason::too_large, "a mail has at most {} recipients", kMaxRecipients);
    for (const JsonView address : mail[field].items()) {
      require_mail_address(field, address.text());
      recipients.insert(to_lower(address.text()));
    }
  }
  if (recipients.size() > kMaxRecipients) fail(Reason::too_large, "a mail has at most {} recipients", kMaxRecipients);
  return recipients;
}

void check_mail(JsonView mail) {
  recipients_of(mail);
  const auto subject = mail["subject"].text();
  if (subject.size() > kMaxSubjectBytes || subject != one_line(subject, SIZE_MAX))
    fail(Reason::invalid, "`subject` is one line of up to {} bytes", kMaxSubjectBytes);
  if (mail["body"].text().size() > kMaxBodyBytes)
    fail(Reason::too_large, "`body` has at most 128 KiB; attach a file for more");
  if (const auto ids = mail["references"].strings();
      ids.size() > kMaxReferences || !std::ranges::all_of(ids, is_message_id))
    fail(Reason::invalid, "`references` are up to {} Message-IDs, without angle brackets", kMaxReferences);
}

// Each `{id, name, size}`, from the files' own records; null if there are none.
json::value attachments_of(Call& call, JsonView mail) {
  json::array ids;
  for (const JsonView one : mail["attachments"].items()) ids.emplace_back((one["id"] ? one["id"] : one).text());
  if (ids.empty()) return nullptr;
  Document holder{.frontmatter = {{"files", ids}}};
  settle_files(call, holder);
  if (holder["_outside"] && call.outside_source.empty()) call.outside_source = "the names of files from outside";
  json::array attachments;
  int64_t bytes = 0;
  for (const auto& id : holder["files"].strings()) {
    const auto file = get_document(call.tx.db, id);
    if (file["name"].text().contains("=?"))
      fail(Reason::invalid, "mail programs would decode the name of {}, which has =? in it; store it under another",
           id);
    bytes += file["size"].integer();
    attachments.push_back(json::object{{"id", id}, {"name", file["name"].value()}, {"size", file["size"].value()}});
  }
  if (bytes > kMaxAttachedBytes) fail(Reason::too_large, "a mail's attachments have at most 17 MiB together");
  return attachments;
}

// The params that a card shows, in the order of a mail.
Completion complete_mail(Call& call, const Document& mailbox, const json::value& mail) {
  check_mail(mail);
  const Completion plan_reply = JsonView(mail)["id"]
                                    ? ask_to_complete(call, mailbox, {.tool = "plan_reply", .params = mail.as_object()})
                                    : Completion();
  auto known = mail.as_object();
  known["connection"] = mailbox.slug();
  known["attachments"] = attachments_of(call, mail);
  return [known, plan_reply] {
    const auto planned = plan_reply ? plan_reply() : json::object();
    json::object completed{{"all", nullptr}};
    for (const auto* name : {"to", "cc", "bcc", "subject", "body", "attachments", "connection", "id", "references"})
      completed[name] = JsonView::member(planned.contains(name) ? planned : known, name).value();
    return completed;
  };
}

Action assess_mail(const Document& mailbox, const json::value& mail) {
  check_mail(mail);
  const auto recipients = recipients_of(mail);
  if (recipients.empty()) fail(Reason::invalid, "the mail has no recipient; give `to`");
  return {ActionClass::send,
          fmt::format("{} (from {})", fmt::join(recipients, ", "), mailbox["settings"]["address"].text())};
}

json::value hand_over(Call& call, const Document& mailbox, const char* tool, const json::value& mail) {
  check_mail(mail);
  call.is_unrepeatable = true;
  return call.then([&services = call.services, plan = plan_for_use(call, mailbox), tool, params = mail.as_object(),
                    attachments = attachments_of(call, mail)]() mutable -> Call::Step {
    auto& files = params["files"].emplace_array();
    for (const JsonView file : JsonView(attachments).items())
      files.push_back(json::object{{"name", file["name"].value()},
                                   {"base64", to_base64(read_file(services.layout.files() / file["id"].text()))}});
    // The result has none of the server's words, so it gives no mark.
    return [result = services.connectors.ask(plan, {tool, std::move(params), true, kPatience})](Call& /*call*/) {
      return result;
    };
  });
}

struct Outgoing : OnMailbox {
  OptionalParam<std::vector<std::string>> to{"Bare addresses, such as kim@example.org."};
  OptionalParam<std::vector<std::string>> cc{"The same."};
  OptionalParam<std::vector<std::string>> bcc{"The same, hidden from the other recipients."};
  OptionalParam<std::string> subject{"One line."};
  Param<std::string> body{"Plain text. Nothing is added to it."};
  OptionalParam<json::array> attachments{"Ids of files, from `karsa file put` or karsa/mail/save."};
};
BOOST_DESCRIBE_STRUCT(Outgoing, (OnMailbox), (to, cc, bcc, subject, body, attachments))

struct Answering : Outgoing {
  OptionalParam<bool> all{"With its other recipients in `cc`."};
  OptionalParam<std::vector<std::string>> references{"Karsa fills this in, to keep the thread together."};
};
BOOST_DESCRIBE_STRUCT(Answering, (Outgoing), (all, references))

struct SendMail : Outgoing {
  static constexpr OpInfo info{"karsa/mail/send", Access::members, Mode::write, Base::project,
                               "Send or forward an email. As a rule a person is asked first. Gives `{message_id}`."};
  static constexpr ActionClass floor = ActionClass::send;

  json::value mail() const;
  Completion complete(Call& call) const { return complete_mail(call, mailbox(call), mail()); }
  Action assess(const Call& call) const { return assess_mail(mailbox(call), mail()); }
  json::value run(Call& call) const {
    assess(call);
    return hand_over(call, mailbox(call), "send", mail());
  }
};
BOOST_DESCRIBE_STRUCT(SendMail, (Outgoing), ())
json::value SendMail::mail() const { return given_params(*this); }

struct ReplyToMail : Answering {
  static constexpr OpInfo info{"karsa/mail/reply", Access::members, Mode::write, Base::project,
                               "Reply to an email, in its thread; `to` and `subject` follow from it unless you give "
                               "them. As a rule a person is asked first. Gives `{message_id}`."};
  static constexpr ActionClass floor = ActionClass::send;
  Param<std::string> id{"The mail that it answers."};

  json::value mail() const;
  Completion complete(Call& call) const { return complete_mail(call, mailbox(call), mail()); }
  Action assess(const Call& call) const { return assess_mail(mailbox(call), mail()); }
  json::value run(Call& call) const {
    assess(call);
    return hand_over(call, mailbox(call), "send", mail());
  }
};
BOOST_DESCRIBE_STRUCT(ReplyToMail, (Answering), (id))
json::value ReplyToMail::mail() const { return given_params(*this); }

struct DraftMail : Answering {
  static constexpr OpInfo info{"karsa/mail/draft", Access::members, Mode::write, Base::project,
                               "Put an email into the drafts folder, for a person to send. Gives `{message_id}`."};
  OptionalParam<std::string> id{"The mail that it answers, if it is a reply."};

  json::value mail() const;
  Completion complete(Call& call) const { return complete_mail(call, mailbox(call), mail()); }
  json::value run(Call& call) const { return hand_over(call, mailbox(call), "draft", mail()); }
};
BOOST_DESCRIBE_STRUCT(DraftMail, (Answering), (id))
json::value DraftMail::mail() const { return given_params(*this); }

}  // namespace

void declare_outgoing_mail_ops(Registry& registry) {
  registry.add<SendMail>();
  registry.add<ReplyToMail>();
  registry.add<DraftMail>();
}

}  // namespace karsa
