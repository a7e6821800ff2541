// Tells what a machine drew at random from what a person wrote in its place.
#include <array>

#include "base/text.hpp"
#include "features/guards/detection.hpp"

namespace karsa::guards {
namespace {

// Too long to turn up in a token by chance.
constexpr std::array kTelltales{"xxxxxx",     "00000000", "example", "placeholder", "changeme", "change-me",
                                "change_me",  "redacted", "replace", "yourapi",     "yourkey",  "yourtoken",
                                "yoursecret", "notreal",  "...",     "***",         "…"};
constexpr size_t kMostConsonantsInWords = 6;
constexpr size_t kLongHex = 24;

bool has_telltale_word(std::string_view value) {
  for (size_t at = 0; at < value.size(); ++at) {
    const auto word = leading(value.substr(at), is_alphanumeric);
    const bool has_one_case = std::ranges::none_of(word, is_lower) || std::ranges::none_of(word, is_upper);
    if (has_one_case &&
        is_one_of(to_lower(word), {"your", "here", "dummy", "fake", "sample", "todo", "insert", "xxxx"}))
      return true;
    at += word.size();
  }
  return false;
}

// A number, a word with or without a capital, or capitals.
std::string_view first_piece(std::string_view text) {
  if (is_digit(text.front())) return leading(text, is_digit);
  const auto capitals = leading(text, is_upper);
  return capitals.size() > 1 ? capitals
                             : text.substr(0, capitals.size() + leading(text.substr(capitals.size()), is_lower).size());
}

bool is_unpronounceable(std::string_view piece) {
  size_t consonants = 0;
  return std::ranges::any_of(piece, [&](char letter) {
    consonants = is_letter(letter) && !is_among(letter, "aeiouyAEIOUY") ? consonants + 1 : 0;
    return consonants > kMostConsonantsInWords;
  });
}

}  // namespace

bool is_placeholder(std::string_view value) {
  const auto lowered = to_lower(value);
  return std::ranges::any_of(kTelltales, [&](const char* telltale) { return lowered.contains(telltale); }) ||
         has_telltale_word(value);
}

// Random text changes between digits, capitals and small letters every two characters or so. Names do so every five,
// and mostly at a separator, which is not counted.
bool looks_random(std::string_view value) {
  if (leading(value, [](char next) { return is_digit(next) || is_among(next, "abcdefABCDEF-"); }).size() >= kLongHex)
    return true;
  size_t changes = 0;
  size_t changes_to_digits = 0;
  for (size_t at = 0; at < value.size();) {
    const auto piece = first_piece(value.substr(at));
    if (is_unpronounceable(piece)) return true;
    at += std::max<size_t>(piece.size(), 1);
    if (piece.empty() || at == value.size() || !is_alphanumeric(value[at])) continue;
    ++changes;
    if (is_digit(value[at])) ++changes_to_digits;
  }
  return (changes >= 4 && changes * 4 >= value.size()) || (changes_to_digits >= 3 && changes >= 5);
}

}  // namespace karsa::guards
