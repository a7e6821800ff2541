#include "connectors/mail/imap_syntax.hpp"

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/utf8.hpp"
#include "connectors/mail/charsets.hpp"

namespace karsa::connectors::mail {
namespace {

constexpr size_t kMaxNesting = 32;

bool is_plain(char letter) { return letter >= ' ' && letter <= '~'; }

[[noreturn]] void refuse_response() { fail(Reason::unavailable, "the server's answer is not IMAP"); }

std::string_view take(std::string_view& rest, size_t size) {
  const auto taken = rest.substr(0, size);
  rest.remove_prefix(taken.size());
  return taken;
}

std::string take_quoted(std::string_view& rest) {
  std::string text;
  for (take(rest, 1); !rest.starts_with('"'); text += take(rest, 1)) {
    if (rest.empty()) refuse_response();
    if (rest.starts_with('\\')) take(rest, 1);
  }
  take(rest, 1);
  return text;
}

std::string_view take_literal(std::string_view& rest) {
  const auto size = literal_after(take(rest, rest.find('\n') + 1));
  if (!size || *size > rest.size()) refuse_response();
  return take(rest, *size);
}

// The section in BODY[HEADER.FIELDS (TO CC)]<0> is part of the atom.
std::string_view take_atom(std::string_view& rest) {
  const auto from = to_upper(rest.substr(0, 5)) == "BODY[" ? rest.find(']') : 0;
  return take(rest, rest.find_first_of(" ()\r\n", from));
}

}  // namespace

Command& Command::syntax(std::string_view words) {
  pieces_.back().append(" ").append(words);
  return *this;
}

Command& Command::text(std::string_view bytes) {
  if (bytes.find('\0') != std::string_view::npos) fail(Reason::invalid, "IMAP cannot carry a NUL character");
  if (std::ranges::all_of(bytes, is_plain))
    return syntax('"' + replace_all(replace_all(std::string(bytes), "\\", "\\\\"), "\"", "\\\"") + '"');
  syntax(fmt::format("{{{}}}", bytes.size()));
  pieces_.emplace_back(bytes);
  return *this;
}

std::optional<size_t> literal_after(std::string_view line) {
  const auto brace = line.rfind('{');
  if (brace == std::string_view::npos || !line.ends_with("}\r\n")) return std::nullopt;
  return to_number<size_t>(line.substr(brace + 1, line.size() - brace - 4));
}

json::value parse_response(std::string_view response) {
  std::vector<json::array> open(1);
  while (!response.empty()) {
    switch (response.front()) {
      case '"': open.back().emplace_back(take_quoted(response)); continue;
      case '{': open.back().emplace_back(take_literal(response)); continue;
      case '(':
        if (open.size() == kMaxNesting) refuse_response();
        open.emplace_back();
        break;
      case ')':
        if (open.size() == 1) refuse_response();
        open[open.size() - 2].emplace_back(std::move(open.back()));
        open.pop_back();
        break;
      case ' ':
      case '\r':
      case '\n': break;
      default: open.back().emplace_back(take_atom(response)); continue;
    }
    take(response, 1);
  }
  if (open.size() > 1) refuse_response();
  return std::move(open.front());
}

std::string to_folder_wire(std::string_view name) {
  std::string wire;
  const auto take_until = [&](auto end) { return take(name, static_cast<size_t>(end - name.begin())); };
  while (!name.empty()) {
    wire += replace_all(std::string(take_until(std::ranges::find_if_not(name, is_plain))), "&", "&-");
    if (name.empty()) break;
    const auto wide = convert(take_until(std::ranges::find_if(name, is_plain)), "UTF-8", "UTF-16BE").value();
    wire += "&" + replace_all(replace_all(to_base64(wide), "/", ","), "=", "") + "-";
  }
  return wire;
}

std::string from_folder_wire(std::string_view wire) {
  std::string name;
  for (auto rest = wire; !rest.empty();) {
    name += take(rest, rest.find('&'));
    if (take(rest, 1).empty()) break;
    auto digits = replace_all(std::string(take(rest, rest.find('-'))), ",", "/");
    digits.append((4 - (digits.size() % 4)) % 4, '=');
    const auto letters = digits.empty() ? "&" : convert(from_base64(digits), "UTF-16BE", "UTF-8");
    if (!letters || take(rest, 1).empty()) return to_utf8(wire);
    name += *letters;
  }
  return to_utf8(name);
}

std::string to_imap_day(std::string_view day) {
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const auto start = from_timestamp(fmt::format("{}T00:00:00.000Z", day.substr(0, day.find('T'))));
  if (!start || !day.starts_with(to_timestamp(*start).substr(0, 10)))
    fail(Reason::invalid, "'{}' is not a day such as 2026-10-30", excerpt(day, 40));
  const std::chrono::year_month_day date(std::chrono::floor<std::chrono::days>(*start));
  return fmt::format("{}-{}-{:04}", static_cast<unsigned>(date.day()),
                     kMonths.substr((static_cast<unsigned>(date.month()) - size_t{1}) * 3, 3),
                     static_cast<int>(date.year()));
}

}  // namespace karsa::connectors::mail
