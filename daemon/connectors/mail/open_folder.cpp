#include "connectors/mail/open_folder.hpp"

#include <fmt/format.h>

#include <ctime>

#include "base/digest.hpp"
#include "base/text.hpp"

namespace karsa::connectors::mail {
namespace {

constexpr size_t kStampLetters = 12;
constexpr size_t kMaxHeaderBytes = size_t{32} * 1024;
constexpr size_t kStartBytes = size_t{256} * 1024;

std::string section_for(Extent extent) {
  if (extent == Extent::headers) return fmt::format("[HEADER.FIELDS ({})]<0.{}>", kLetterHeaders, kMaxHeaderBytes);
  return fmt::format("[]<0.{}>", extent == Extent::start ? kStartBytes : kMaxMessageBytes);
}

Time from_internal_date(const std::string& text) {
  std::tm parts{};
  if (::strptime(text.c_str(), " %d-%b-%Y %H:%M:%S %z", &parts) == nullptr) return {};
  const auto offset = parts.tm_gmtoff;
  return Time(std::chrono::seconds(::timegm(&parts) - offset));
}

// Nothing for a change of flags that the server reports in passing.
std::optional<Stored> stored_in(std::span<const json::value> pairs, MailId id) {
  Stored stored{.id = std::move(id)};
  bool has_content = false;
  for (; pairs.size() >= 2; pairs = pairs.subspan(2)) {
    const auto name = to_upper(JsonView(pairs[0]).text());
    const JsonView value(pairs[1]);
    if (name == "UID") stored.id.uid = to_number<Uid>(value.text()).value_or(0);
    if (name == "FLAGS") stored.flags = value.strings();
    if (name == "INTERNALDATE") stored.received_at = from_internal_date(value.string());
    if (name == "RFC822.SIZE") stored.size = to_number<int64_t>(value.text()).value_or(0);
    if (!name.starts_with("BODY[") || value == "NIL") continue;
    stored.raw = value.text();
    has_content = true;
  }
  return has_content ? std::optional(std::move(stored)) : std::nullopt;
}

}  // namespace

MailId MailId::parse(std::string_view text) {
  const auto parts = split(text, ':');
  const auto uid = parts.size() < 3 ? std::nullopt : to_number<uint32_t>(parts[parts.size() - 2]);
  if (!uid || *uid == 0 || parts.back().size() != kStampLetters)
    fail(Reason::invalid, "'{}' is not a message's id; karsa/mail/search gives them", excerpt(text, 80));
  return {fmt::format("{}", fmt::join(std::span(parts).first(parts.size() - 2), ":")), *uid, std::string(parts.back())};
}

std::string stamp_of(const Account& account, std::string_view folder, std::string_view validity) {
  return sha256(fmt::format("{}\n{}\n{}", account.identity(), folder, validity)).substr(0, kStampLetters);
}

OpenFolder::OpenFolder(Imap& imap, const Account& account, std::string wire, Intent intent)
    : imap_(&imap), wire_(std::move(wire)) {
  constexpr std::string_view kNote = "OK [UIDVALIDITY ";
  const auto reply = imap.run(Command(intent == Intent::read ? "EXAMINE" : "SELECT").text(wire_));
  imap.forget_arrivals();
  const auto note = std::ranges::find_if(reply.notes, [&](const auto& one) { return one.starts_with(kNote); });
  if (note == reply.notes.end()) fail(Reason::unavailable, "the IMAP server gives the folder no UIDVALIDITY");
  const auto validity = note->substr(kNote.size(), note->find(']') - kNote.size());
  stamp_ = stamp_of(account, wire_, validity);
  for (const JsonView response : reply.data) {
    const auto words = response.strings();
    if (words.size() == 2 && to_upper(words[1]) == "EXISTS") is_empty_ = words[0] == "0";
  }
}

OpenFolder OpenFolder::of(Imap& imap, const Account& account, const MailId& id, Intent intent) {
  OpenFolder folder(imap, account, id.folder, intent);
  if (folder.stamp() != id.stamp)
    fail(Reason::not_found, "that id is another mailbox's, or the server has renumbered its folder; search again");
  return folder;
}

Uid OpenFolder::last_uid() const {
  const auto uids = is_empty_ ? std::vector<Uid>{} : uids_in(imap_->run(Command("UID SEARCH UID *")));
  return uids.empty() ? 0 : uids.back();
}

std::vector<Uid> OpenFolder::uids_in(const Imap::Reply& reply) {
  std::vector<Uid> uids;
  for (const auto line : reply.named("SEARCH")) {
    for (const JsonView word : line) {
      if (const auto uid = to_number<uint32_t>(word.text())) uids.push_back(*uid);
    }
  }
  std::ranges::sort(uids);
  return uids;
}

std::vector<Stored> OpenFolder::fetch(std::span<const Uid> uids, Extent extent) const {
  if (uids.empty()) return {};
  const auto reply = imap_->run(Command(fmt::format("UID FETCH {} (UID FLAGS INTERNALDATE RFC822.SIZE BODY.PEEK{})",
                                                    fmt::join(uids, ","), section_for(extent))));
  std::vector<Stored> found;
  for (const auto response : reply.named("FETCH")) {
    auto stored = stored_in(JsonView(response.back()).items(), id_of(0));
    if (stored && std::ranges::contains(uids, stored->id.uid)) found.push_back(std::move(*stored));
  }
  std::ranges::sort(found, {}, [](const Stored& one) { return one.id.uid; });
  return found;
}

Stored OpenFolder::get(Uid uid, Extent extent) const {
  auto found = fetch({&uid, 1}, extent);
  if (found.empty()) fail(Reason::not_found, "that message has been moved or deleted; search for it again");
  return std::move(found.front());
}

}  // namespace karsa::connectors::mail
