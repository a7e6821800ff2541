// Labels, moves and deletions. Whatever would lose a message is left to `delete`, which a person has approved.
#include <fmt/format.h>

#include "base/text.hpp"
#include "connectors/mail/folders.hpp"
#include "connectors/mail/labels.hpp"
#include "connectors/mail/tools.hpp"

namespace karsa::connectors::mail {
namespace {

constexpr size_t kMaxLabelsAtOnce = 20;

[[noreturn]] void refuse_hidden_deletion(std::string_view how) {
  fail(Reason::forbidden, "{} amounts to deleting it; use karsa/mail/delete, which asks a person", how);
}

std::vector<std::string> flags_for(JsonView labels) {
  if (labels.items().size() > kMaxLabelsAtOnce) fail(Reason::too_large, "give at most {} labels", kMaxLabelsAtOnce);
  std::vector<std::string> flags;
  for (const JsonView label : labels.items()) flags.push_back(flag_for(label.text()));
  return flags;
}

void store(Imap& imap, Uid uid, char sign, const std::vector<std::string>& flags) {
  if (!flags.empty())
    imap.run(Command(fmt::format("UID STORE {} {}FLAGS.SILENT ({})", uid, sign, fmt::join(flags, " "))));
}

// Without UIDPLUS it stays marked, since EXPUNGE would also remove what others have marked and may want back.
void expunge(Imap& imap, Uid uid) {
  store(imap, uid, '+', {"\\Deleted"});
  if (imap.can("UIDPLUS")) imap.run(Command(fmt::format("UID EXPUNGE {}", uid)));
}

Imap::Reply copy_to(Imap& imap, Uid uid, const Folder& target) {
  return imap.run(Command(fmt::format("UID COPY {}", uid)).text(target.wire));
}

Imap::Reply move_to(Imap& imap, Uid uid, const Folder& target) {
  if (imap.can("MOVE")) return imap.run(Command(fmt::format("UID MOVE {}", uid)).text(target.wire));
  auto reply = copy_to(imap, uid, target);
  expunge(imap, uid);
  return reply;
}

// From [COPYUID VALIDITY OLD NEW], if the server tells.
std::optional<MailId> id_after(Imap::Reply reply, const Account& account, const Folder& target) {
  reply.notes.push_back(to_upper(reply.said));
  for (const std::string_view note : reply.notes) {
    const auto words = split(note.substr(0, note.find(']')), ' ');
    if (const auto uid = words.size() == 5 && words[1] == "[COPYUID" ? to_number<Uid>(words[4]) : std::nullopt)
      return MailId{target.wire, *uid, stamp_of(account, target.wire, words[2])};
  }
  return std::nullopt;
}

// By way of the trash, since anywhere else Gmail would only take a label off.
void delete_for_good(Imap& imap, const Account& account, const MailId& id, const Folder* trash) {
  if (trash == nullptr || trash->wire == id.folder || !imap.can("MOVE")) return expunge(imap, id.uid);
  const auto moved = id_after(move_to(imap, id.uid, *trash), account, *trash);
  if (!moved) fail(Reason::unavailable, "the server moved it to the trash and gave no id there; delete it from there");
  expunge(OpenFolder::of(imap, account, *moved, Intent::change).imap(), moved->uid);
}

// Null where it is deleted for good.
const Folder* bin_for(const Folders& folders, const MailId& id, JsonView params) {
  if (params["forever"].is_true()) return nullptr;
  const auto* bin = params["junk"].is_true() ? &folders.get(name_of(Role::junk)) : folders.with_role(Role::trash);
  return bin == nullptr || bin->wire == id.folder ? nullptr : bin;
}

}  // namespace

json::value label_message(Mailbox& mailbox, JsonView params) {
  const auto id = MailId::parse(params["id"].text());
  const auto added = flags_for(params["add"]);
  const auto removed = flags_for(params["remove"]);
  for (const auto& flag : added) {
    if (is_one_of(replace_all(to_lower(flag), "$", ""), {"\\deleted", "deleted", "trash", "junk", "spam", "phishing"}))
      refuse_hidden_deletion("that label");
  }
  const auto folder = mailbox.folder_of(id, Intent::change);
  store(folder.imap(), id.uid, '-', removed);
  store(folder.imap(), id.uid, '+', added);
  const auto stored = folder.get(id.uid, Extent::headers);
  for (const auto& flag : added) {
    if (!std::ranges::contains(stored.flags, to_lower(flag), to_lower))
      fail(Reason::unavailable, "the server did not keep the label {}; use a folder, with karsa/mail/move", flag);
  }
  return json::object{{"id", id.text()}, {"labels", labels_of(stored)}};
}

json::value move_message(Mailbox& mailbox, JsonView params) {
  const auto id = MailId::parse(params["id"].text());
  const auto source = mailbox.folder_of(id, Intent::change);
  auto& imap = source.imap();
  source.get(id.uid, Extent::headers);
  const Folders folders(imap);
  const auto name = params["folder"].text();
  const auto* known = folders.find(name);
  if (folders.is_emptied(known != nullptr ? known->name : name)) refuse_hidden_deletion("putting it there");
  if (to_lower(name).ends_with("outbox"))
    fail(Reason::forbidden, "some servers send what is put into an outbox; use karsa/mail/send, which asks a person");
  const auto target = known == nullptr && params["create"].is_true() ? create_folder(imap, name) : folders.get(name);
  if (target.wire == id.folder) return json::object{{"id", id.text()}, {"folder", target.name}};
  auto reply = params["copy"].is_true() ? copy_to(imap, id.uid, target) : move_to(imap, id.uid, target);
  const auto moved = id_after(std::move(reply), mailbox.account(), target);
  return json::object{{"id", text_or_null(moved ? moved->text() : "")}, {"folder", target.name}};
}

json::value plan_deletion(Mailbox& mailbox, JsonView params) {
  const auto id = MailId::parse(params["id"].text());
  const auto folder = mailbox.folder_of(id, Intent::read);
  const auto stored = folder.get(id.uid, Extent::headers);
  const auto letter = read_letter(stored.raw);
  const Folders folders(folder.imap());
  return json::object{
      {"message", fmt::format("From: {}\nSubject: {}\nReceived: {}\nFolder: {}", letter.from, letter.subject,
                              to_timestamp(stored.received_at), from_folder_wire(id.folder))},
      {"forever", bin_for(folders, id, params) == nullptr}};
}

json::value delete_message(Mailbox& mailbox, JsonView params) {
  const auto id = MailId::parse(params["id"].text());
  const auto folder = mailbox.folder_of(id, Intent::change);
  folder.get(id.uid, Extent::headers);
  const Folders folders(folder.imap());
  if (const auto* bin = bin_for(folders, id, params)) {
    move_to(folder.imap(), id.uid, *bin);
    return json::object{{"folder", bin->name}};
  }
  if (!params["forever"].is_true())
    fail(Reason::conflict, "there is no trash to move it to, so it stays; ask again, with `forever`");
  delete_for_good(folder.imap(), mailbox.account(), id, folders.with_role(Role::trash));
  return json::object{{"forever", true}};
}

}  // namespace karsa::connectors::mail
