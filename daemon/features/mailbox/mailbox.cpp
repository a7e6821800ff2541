#include "features/mailbox/mailbox.hpp"

#include "base/base64.hpp"

namespace karsa {
namespace {

constexpr const char* kIdHelp = "The mail's id, from karsa/mail/search or an event.";

struct Reading : OnMailbox {
  static constexpr ActionClass floor = ActionClass::read;
  static Action assess(const Call& /*call*/) { return {ActionClass::read}; }
};
BOOST_DESCRIBE_STRUCT(Reading, (OnMailbox), ())

struct ListFolders : Reading {
  static constexpr OpInfo info{"karsa/mail/folders", Access::members, Mode::write, Base::project,
                               "An email account's `address` and its `folders`, each `{name, role}`."};

  json::value run(Call& call) const { return ask_connector(call, mailbox(call), {.tool = "folders"}); }
};
BOOST_DESCRIBE_STRUCT(ListFolders, (Reading), ())

struct SearchMail : Reading {
  static constexpr OpInfo info{
      "karsa/mail/search", Access::members, Mode::write, Base::project,
      "List or search the email in the inbox or another folder, newest first. Gives `{messages, next}`; while there is "
      "a `next`, there may be more."};
  OptionalParam<std::string> folder{"A name or a role from karsa/mail/folders; the inbox by default."};
  OptionalParam<std::string> text{"A phrase, anywhere in the mail."};
  OptionalParam<std::string> from{"Part of the sender's name or address."};
  OptionalParam<std::string> to{"Part of a recipient's."};
  OptionalParam<std::string> subject{"Part of the subject."};
  OptionalParam<std::string> since{"Received on this day or later, such as 2026-10-30."};
  OptionalParam<std::string> before{"Received before this day."};
  OptionalParam<bool> unread{"Only unread mail, or only read mail."};
  OptionalParam<std::string> label{"Only mail that has it, such as `flagged`."};
  OptionalParam<int64_t> limit{"1 to 100; 20 by default."};
  OptionalParam<std::string> after{"The `next` of the page before."};

  json::value run(Call& call) const;
};
BOOST_DESCRIBE_STRUCT(SearchMail, (Reading),
                      (folder, text, from, to, subject, since, before, unread, label, limit, after))

json::value SearchMail::run(Call& call) const {
  return ask_connector(call, mailbox(call), {.tool = "search", .params = given_params(*this)});
}

struct ReadMail : Reading {
  static constexpr OpInfo info{
      "karsa/mail/read", Access::members, Mode::write, Base::project,
      "Read an email: its headers, its list of `attachments`, and up to 64 KiB of `text`, with `next_offset` unless "
      "that is the end. It stays unread."};
  Param<std::string> id{kIdHelp};
  OptionalParam<int64_t> attachment{"Read the text of the attachment with this number instead."};
  OptionalParam<int64_t> offset{"In bytes; 0 by default."};

  json::value run(Call& call) const;
};
BOOST_DESCRIBE_STRUCT(ReadMail, (Reading), (id, attachment, offset))

json::value ReadMail::run(Call& call) const {
  return ask_connector(call, mailbox(call), {.tool = "read", .params = given_params(*this)});
}

struct SaveMail : OnMailbox {
  static constexpr OpInfo info{"karsa/mail/save", Access::members, Mode::write, Base::project,
                               "Save an email's attachment, or the whole email, as a file of the project. Gives the "
                               "file, for `karsa file get` or to forward with karsa/mail/send."};
  Param<std::string> id{kIdHelp};
  OptionalParam<int64_t> attachment{"Its number, from karsa/mail/read."};

  json::value run(Call& call) const;
};
BOOST_DESCRIBE_STRUCT(SaveMail, (OnMailbox), (id, attachment))

json::value SaveMail::run(Call& call) const {
  return call.then([&services = call.services, plan = plan_for_use(call, mailbox(call)), params = given_params(*this)] {
    const auto content = services.connectors.ask(plan, {.tool = "download", .params = params});
    return save_outside_file(services.layout.files(), JsonView(content)["name"].string(),
                             from_base64(JsonView(content)["base64"].text()), plan.source);
  });
}

struct LabelMail : OnMailbox {
  static constexpr OpInfo info{"karsa/mail/label", Access::members, Mode::write, Base::project,
                               "Mark an email as read or unread, flag it, or tag it. Gives `{id, labels}`."};
  Param<std::string> id{kIdHelp};
  OptionalParam<std::vector<std::string>> add{"`seen`, `flagged`, `answered`, or words of your own."};
  OptionalParam<std::vector<std::string>> remove{"The same."};

  json::value run(Call& call) const;
};
BOOST_DESCRIBE_STRUCT(LabelMail, (OnMailbox), (id, add, remove))

json::value LabelMail::run(Call& call) const {
  return ask_connector(call, mailbox(call), {.tool = "label", .params = given_params(*this)});
}

struct MoveMail : OnMailbox {
  static constexpr OpInfo info{"karsa/mail/move", Access::members, Mode::write, Base::project,
                               "Archive an email, or file it in any folder but trash and junk. Gives `{id, folder}`, "
                               "with the id that it has there."};
  Param<std::string> id{kIdHelp};
  Param<std::string> folder{"A name or a role from karsa/mail/folders."};
  OptionalParam<bool> create{"Make the folder if there is none."};
  OptionalParam<bool> copy{"Leave it where it is too. In Gmail, that adds the folder's label."};

  json::value run(Call& call) const;
};
BOOST_DESCRIBE_STRUCT(MoveMail, (OnMailbox), (id, folder, create, copy))

json::value MoveMail::run(Call& call) const {
  return ask_connector(call, mailbox(call), {.tool = "move", .params = given_params(*this), .acts = true});
}

struct DeleteMail : OnMailbox {
  static constexpr OpInfo info{"karsa/mail/delete", Access::members, Mode::write, Base::project,
                               "Move an email to the trash or to junk, or delete it for good. A person is asked."};
  static constexpr ActionClass floor = ActionClass::destroy;
  Param<std::string> id{kIdHelp};
  OptionalParam<bool> junk{"To junk, as spam."};
  OptionalParam<bool> forever{"For good. Karsa sets this if the mail is there already, or there is no trash."};
  OptionalParam<std::string> message{"Karsa fills this in, to show which mail it is."};

  Action assess(const Call& call) const { return {floor, "the mailbox " + mailbox(call).slug()}; }
  Completion complete(Call& call) const;
  json::value run(Call& call) const;
};
BOOST_DESCRIBE_STRUCT(DeleteMail, (OnMailbox), (id, junk, forever, message))

Completion DeleteMail::complete(Call& call) const {
  return ask_to_complete(call, mailbox(call), {.tool = "plan_deletion", .params = given_params(*this)});
}

json::value DeleteMail::run(Call& call) const {
  return ask_connector(call, mailbox(call), {.tool = "delete", .params = given_params(*this), .acts = true});
}

}  // namespace

void declare_mailbox_ops(Registry& registry) {
  registry.add<ListFolders>();
  registry.add<SearchMail>();
  registry.add<ReadMail>();
  registry.add<SaveMail>();
  registry.add<LabelMail>();
  registry.add<MoveMail>();
  registry.add<DeleteMail>();
  declare_outgoing_mail_ops(registry);
}

}  // namespace karsa
