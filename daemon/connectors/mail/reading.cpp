#include "base/base64.hpp"
#include "base/text.hpp"
#include "connectors/mail/folders.hpp"
#include "connectors/mail/tools.hpp"

namespace karsa::connectors::mail {
namespace {

constexpr size_t kPageBytes = size_t{64} * 1024;
constexpr size_t kMaxListedAttachments = 200;

json::value list_of(const std::vector<std::string>& texts) { return json::array(texts.begin(), texts.end()); }

// Servers may be a little off in the size that they give, so that alone does not tell.
bool is_cut(const Stored& stored) { return stored.raw.size() >= kMaxMessageBytes; }

void require_whole(const Stored& stored) {
  if (is_cut(stored)) fail(Reason::too_large, "the message has over 40 MiB; open it in a mail program");
}

const Attachment& attachment_in(const Stored& stored, const Letter& letter, int64_t number) {
  require_whole(stored);
  if (number < 1 || number > std::ssize(letter.attachments))
    fail(Reason::not_found, "it has no attachment {}; they count from 1, and it has {}", number,
         letter.attachments.size());
  return letter.attachments[static_cast<size_t>(number - 1)];
}

json::object with_page(json::object result, std::string_view text, int64_t offset) {
  if (offset < 0) fail(Reason::invalid, "`offset` cannot be negative");
  const auto start = first_bytes(text, static_cast<size_t>(offset)).size();
  const auto page = first_bytes(text.substr(start), kPageBytes);
  result["text"] = page;
  if (start + page.size() < text.size()) result["next_offset"] = start + page.size();
  return result;
}

json::object summary_of(const Attachment& attachment, int64_t number) {
  return {
      {"attachment", number}, {"name", attachment.name}, {"type", attachment.type}, {"size", attachment.bytes.size()}};
}

}  // namespace

json::array labels_of(const Stored& stored) {
  json::array labels;
  for (const auto& flag : stored.flags) {
    if (to_lower(flag) != "\\recent") labels.emplace_back(flag.starts_with('\\') ? to_lower(flag.substr(1)) : flag);
  }
  return labels;
}

json::object summary_of(const Stored& stored, const Letter& letter) {
  return {{"id", stored.id.text()},
          {"from", letter.from},
          {"from_name", letter.from_name},
          {"to", list_of(letter.to)},
          {"cc", list_of(letter.cc)},
          {"subject", letter.subject},
          {"received_at", to_timestamp(stored.received_at)},
          {"size", stored.size},
          {"labels", labels_of(stored)},
          {"automatic", letter.is_automatic}};
}

json::value list_folders(Mailbox& mailbox, JsonView /*params*/) {
  const Folders folders(mailbox.session());
  json::array listed;
  for (const auto& folder : folders.all())
    listed.push_back(
        json::object{{"name", folder.name}, {"role", text_or_null(folder.role ? name_of(*folder.role) : "")}});
  return json::object{{"address", mailbox.account().address()}, {"folders", listed}};
}

json::value read_message(Mailbox& mailbox, JsonView params) {
  const auto id = MailId::parse(params["id"].text());
  const auto stored = mailbox.folder_of(id, Intent::read).get(id.uid, Extent::whole);
  const auto letter = read_letter(stored.raw);
  if (const auto number = params["attachment"].integer(); params["attachment"]) {
    const auto& attachment = attachment_in(stored, letter, number);
    const auto text = text_of(attachment);
    if (!text) fail(Reason::invalid, "attachment {} is not text; karsa/mail/save makes a file of it", number);
    return with_page(summary_of(attachment, number), *text, params["offset"].integer());
  }
  json::array attachments;
  for (const auto& attachment : letter.attachments) {
    if (attachments.size() == kMaxListedAttachments) break;
    attachments.push_back(summary_of(attachment, std::ssize(attachments) + 1));
  }
  auto result = summary_of(stored, letter);
  merge_patch(result, {{"bcc", letter.bcc.empty() ? json::value() : list_of(letter.bcc)},
                       {"reply_to", letter.reply_to.empty() ? json::value() : list_of(letter.reply_to)},
                       {"date", text_or_null(letter.date ? to_timestamp(*letter.date) : "")},
                       {"folder", from_folder_wire(id.folder)},
                       {"attachments", attachments}});
  if (is_cut(stored)) {
    result["note"] = "Only its first 40 MiB were read.";
  } else if (attachments.size() < letter.attachments.size()) {
    result["note"] = fmt::format("It has {} attachments in all.", letter.attachments.size());
  }
  return with_page(std::move(result), letter.text, params["offset"].integer());
}

json::value download(Mailbox& mailbox, JsonView params) {
  const auto id = MailId::parse(params["id"].text());
  const auto stored = mailbox.folder_of(id, Intent::read).get(id.uid, Extent::whole);
  require_whole(stored);
  if (!params["attachment"]) return json::object{{"name", "message.eml"}, {"base64", to_base64(stored.raw)}};
  const auto letter = read_letter(stored.raw);
  const auto& attachment = attachment_in(stored, letter, params["attachment"].integer());
  return json::object{{"name", attachment.name}, {"base64", to_base64(attachment.bytes)}};
}

}  // namespace karsa::connectors::mail
