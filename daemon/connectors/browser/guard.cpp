#include "connectors/browser/guard.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "base/web_address.hpp"

namespace karsa::connectors {
namespace {

constexpr size_t kMaxNotes = 10;
constexpr size_t kQuotedColumns = 300;

std::set<std::string> figures_in(std::string text) {
  std::ranges::replace_if(
      text, [](char letter) { return !std::string_view("0123456789.,").contains({&letter, 1}); }, ' ');
  std::set<std::string> figures;
  for (const auto word : split(text, ' ')) {
    if (const auto end = word.find_last_not_of(".,"); end != std::string_view::npos)
      figures.emplace(word.substr(0, end + 1));
  }
  return figures;
}

}  // namespace

void Guard::begin_call(JsonView page_hosts) {
  card_.reset();
  pages_ = {.mode = page_hosts ? NetworkMode::closed : NetworkMode::open};
  for (const auto& host : page_hosts.strings()) pages_.familiar.push_back(parse_allowed_host(host));
}

bool Guard::lets_through(JsonView paused, bool is_for_a_tab) {
  const auto url = paused["request"]["url"].text();
  const auto method = paused["request"]["method"].text();
  const auto host = host_of_page(url);
  if (!host) return false;
  if (paused["resourceType"] == "Document" && !pages_.may_look_up(*host)) {
    if (is_for_a_tab) closed_page_ = host->text();
    if (!is_for_a_tab && closed_frames_.size() < kMaxNotes) closed_frames_.insert(host->text());
    return false;
  }
  if (is_sending() || is_one_of(method, {"GET", "HEAD", "OPTIONS"})) return true;
  if (!is_one_of(paused["resourceType"].text(), {"Ping", "CSPViolationReport"}))
    note(fmt::format("Karsa held back the page's {} to {}. If it is needed, make the call again with `send`: true.",
                     one_line(method, 10), one_line(url.substr(0, url.find('?')), kQuotedColumns)));
  return false;
}

bool Guard::accepts(JsonView dialog) {
  const auto type = dialog["type"].text();
  const auto message = one_line(dialog["message"].text(), kQuotedColumns);
  if (type == "beforeunload") return true;
  if (type == "alert") {
    note(fmt::format("The page said: \"{}\"", message));
    return true;
  }
  const bool could = type == "confirm" && card_;
  const bool agrees = could && std::ranges::includes(figures_in(card_.value_or("")), figures_in(message));
  if (could && !agrees) declined_ = message;
  note(fmt::format("The page asked \"{}\", and Karsa answered {}", message,
                   agrees              ? "OK."
                   : could             ? "Cancel, as the card lacked that figure. Click again, and a card will show it."
                   : type == "confirm" ? "Cancel. For OK, make the call again with `send`: true."
                                       : "Cancel."));
  return agrees;
}

void Guard::note(std::string text) {
  if (notes_.size() < kMaxNotes && !std::ranges::contains(notes_, text)) notes_.push_back(std::move(text));
}

void Guard::report_in(json::object& result) {
  result["notes"] = json::value_from(std::exchange(notes_, {}));
  result["closed_page"] = std::exchange(closed_page_, {});
  result["closed_frames"] = json::value_from(std::exchange(closed_frames_, {}));
}

}  // namespace karsa::connectors
