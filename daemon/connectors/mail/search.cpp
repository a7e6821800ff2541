// Searches from the newest message down, in growing ranges of UIDs, so that a page costs little in a large folder.
#include "base/text.hpp"
#include "connectors/mail/charsets.hpp"
#include "connectors/mail/folders.hpp"
#include "connectors/mail/labels.hpp"
#include "connectors/mail/tools.hpp"

namespace karsa::connectors::mail {
namespace {

constexpr int64_t kUsualPage = 20;
constexpr int64_t kLargestPage = 100;
constexpr size_t kMaxTermBytes = 500;
constexpr Uid kFirstRange = 1000;
constexpr size_t kSiftedAtOnce = 50;
constexpr size_t kMaxSifted = 500;
constexpr std::array kTerms{"from", "to", "subject", "text"};

bool is_ascii(char letter) { return static_cast<unsigned char>(letter) < 0x80; }

std::string_view longest_ascii_in(std::string_view text) {
  std::string_view longest;
  for (size_t start = 0, at = 0; at <= text.size(); ++at) {
    if (at < text.size() && is_ascii(text[at])) continue;
    if (at - start > longest.size()) longest = text.substr(start, at - start);
    start = at + 1;
  }
  return trim(longest);
}

class Search {
 public:
  Search(const OpenFolder& folder, JsonView params)
      : folder_(&folder), params_(params), limit_(params["limit"].integer(kUsualPage)) {
    if (limit_ < 1 || limit_ > kLargestPage) fail(Reason::invalid, "`limit` is 1 to {}", kLargestPage);
    for (const auto* term : kTerms) {
      if (params[term].text().size() > kMaxTermBytes)
        fail(Reason::too_large, "`{}` has at most {} bytes", term, kMaxTermBytes);
      if (!std::ranges::all_of(params[term].text(), is_ascii)) foreign_terms_.emplace_back(term);
    }
  }

  json::value page_from(Uid high) {
    for (Uid range = kFirstRange; high > 0; high -= range, range *= 4) {
      auto uids = uids_between(std::max<Uid>(high - range + 1, 1), high);
      while (!uids.empty()) {
        if (std::ssize(found_) == limit_ || sifted_ >= kMaxSifted)
          return json::object{{"messages", found_}, {"next", folder_->id_of(uids.back() + 1).text()}};
        take_newest(uids);
      }
    }
    return json::object{{"messages", found_}};
  }

 private:
  Command command_for(Uid low, Uid high) const {
    Command command(fmt::format("UID SEARCH {}UID {}:{} UNDELETED",
                                foreign_terms_.empty() || sifts_ ? "" : "CHARSET UTF-8 ", low, high));
    for (const auto* day : {"since", "before"}) {
      if (params_[day]) command.syntax(to_upper(day)).syntax(to_imap_day(params_[day].text()));
    }
    if (params_["unread"]) command.syntax(params_["unread"].is_true() ? "UNSEEN" : "SEEN");
    if (params_["label"]) {
      const auto flag = flag_for(params_["label"].text());
      command.syntax(flag.starts_with('\\') ? to_upper(flag.substr(1)) : "KEYWORD " + flag);
    }
    for (const auto* term : kTerms) {
      const auto text = sifts_ ? longest_ascii_in(params_[term].text()) : params_[term].text();
      if (!text.empty()) command.syntax(to_upper(term)).text(text);
    }
    return command;
  }

  std::vector<Uid> uids_between(Uid low, Uid high) {
    auto reply = folder_->imap().attempt(command_for(low, high));
    // Exchange searches ASCII alone.
    if (!reply.is_ok && to_upper(reply.said).contains("[BADCHARSET")) {
      sifts_ = true;
      reply = folder_->imap().attempt(command_for(low, high));
    }
    reply.require_ok();
    return OpenFolder::uids_in(reply);
  }

  bool has_foreign_terms(const Letter& letter) const {
    std::map<std::string_view, std::string> places{
        {"from", letter.from_name + " " + letter.from}, {"to", letter.to_in_full}, {"subject", letter.subject}};
    places["text"] = fmt::format("{}\n{}\n{}\n{}", places["from"], places["to"], letter.subject, letter.text);
    return std::ranges::all_of(foreign_terms_, [&](std::string_view term) {
      return folded(places[term]).contains(folded(params_[term].text()));
    });
  }

  // Removes those that it has dealt with.
  void take_newest(std::vector<Uid>& uids) {
    const auto count = std::min(uids.size(), sifts_ ? kSiftedAtOnce : static_cast<size_t>(limit_) - found_.size());
    const bool needs_text = sifts_ && std::ranges::contains(foreign_terms_, "text");
    auto fetched = folder_->fetch(std::span(uids).last(count), needs_text ? Extent::start : Extent::headers);
    for (size_t taken = 0; taken < count && std::ssize(found_) < limit_; ++taken, uids.pop_back()) {
      if (fetched.empty() || fetched.back().id.uid != uids.back()) continue;
      const auto letter = read_letter(fetched.back().raw);
      if (!sifts_ || has_foreign_terms(letter)) found_.push_back(summary_of(fetched.back(), letter));
      fetched.pop_back();
    }
    if (sifts_) sifted_ += count;
  }

  const OpenFolder* folder_;
  JsonView params_;
  int64_t limit_;
  std::vector<std::string_view> foreign_terms_;  // those that are not ASCII
  bool sifts_ = false;                           // the server cannot match them, so it is done here
  size_t sifted_ = 0;
  json::array found_;
};

}  // namespace

json::value search(Mailbox& mailbox, JsonView params) {
  if (params["after"]) {
    const auto after = MailId::parse(params["after"].text());
    const auto folder = mailbox.folder_of(after, Intent::read);
    return Search(folder, params).page_from(after.uid - 1);
  }
  auto& imap = mailbox.session();
  const OpenFolder folder(imap, mailbox.account(),
                          params["folder"] ? Folders(imap).get(params["folder"].text()).wire : "INBOX", Intent::read);
  return Search(folder, params).page_from(folder.last_uid());
}

}  // namespace karsa::connectors::mail
