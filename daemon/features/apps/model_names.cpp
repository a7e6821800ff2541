#include "features/apps/model_names.hpp"

#include <cctype>
#include <cstdint>
#include <tuple>

#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxNameBytes = 200;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kSeparators = "-._: ";

// What `*` stands for, in lower case.
std::optional<std::string> starred_part(std::string_view pattern, std::string_view name) {
  const auto star = pattern.find('*');
  const auto before = to_lower(pattern.substr(0, star));
  const auto after = to_lower(pattern.substr(star + 1));
  const auto lower = to_lower(name);
  if (lower.size() < before.size() + after.size() || !lower.starts_with(before) || !lower.ends_with(after))
    return std::nullopt;
  return lower.substr(before.size(), lower.size() - before.size() - after.size());
}

struct Release {
  bool is_main_line = true;
  std::vector<uint64_t> version;
  std::vector<uint64_t> date;
  size_t words = 0;

  bool is_older_than(const Release& other) const {
    return std::tie(is_main_line, version, date, other.words) <
           std::tie(other.is_main_line, other.version, other.date, words);
  }
};

// "4.10", "2-instruct-0905", "4-5-20251101", "4.5v" or "4-32b".
Release release_in(std::string_view text) {
  constexpr size_t kShortestDate = 4;
  Release release;
  if (text.starts_with('v')) text.remove_prefix(1);
  for (bool follows_dot = true; !text.empty();) {
    const auto part = text.substr(0, text.find_first_of(kSeparators));
    const auto digits = part.substr(0, part.find_first_not_of(kDigits));
    const auto number = to_number<uint64_t>(digits);
    const bool is_number = number && digits == part;
    if (is_number && (digits.size() >= kShortestDate || !release.date.empty())) {
      release.date.push_back(*number);
    } else if (number && release.words == 0 && (is_number || follows_dot)) {
      release.version.push_back(*number);
    }
    if (!is_number && !part.empty()) {
      ++release.words;
      release.is_main_line &= is_one_of(part, {"instruct", "chat", "it", "latest"});
    }
    follows_dot = text.substr(part.size()).starts_with('.');
    text.remove_prefix(std::min(text.size(), part.size() + 1));
  }
  while (release.version.size() > 1 && release.version.back() == 0) release.version.pop_back();
  return release;
}

}  // namespace

bool is_plain_model_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameBytes && !name.starts_with('-') && !name.contains("..") &&
         std::ranges::all_of(name, [](char letter) {
           return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
                  std::string_view("-._:/@+~").contains(letter);
         });
}

bool matches_model(std::string_view pattern, std::string_view name) { return starred_part(pattern, name).has_value(); }

std::string newest_model(std::string_view pattern, const std::vector<std::string>& names) {
  std::string newest;
  Release latest;
  for (const auto& name : names) {
    const auto part = starred_part(pattern, name);
    if (!part) continue;
    auto release = release_in(*part);
    // The name settles a tie, so that the list's order does not.
    if (newest.empty() || latest.is_older_than(release) || (!release.is_older_than(latest) && name < newest)) {
      newest = name;
      latest = std::move(release);
    }
  }
  return newest;
}

}  // namespace karsa
