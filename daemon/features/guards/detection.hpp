// What the three ways of finding a credential share. Each looks at a bounded stretch of text unless it finds one,
// which keeps a scan linear.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

namespace karsa::guards {

struct Credential {
  std::string_view kind;
  std::string_view value;  // a part of the scanned text
};

// Each is given the text from where a word, or for the first a row of dashes, begins.
std::optional<Credential> private_key_at(std::string_view text);
std::optional<Credential> token_at(std::string_view text);
// `rest` is the text after the name.
std::optional<Credential> value_assigned_to(std::string_view name, std::string_view rest);

// Such as `xxxxxxxx` and `your-key-here`.
bool is_placeholder(std::string_view value);
// Unlike words, and names made of words.
bool looks_random(std::string_view value);

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
constexpr bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
constexpr bool is_letter(char letter) { return is_lower(letter) || is_upper(letter); }
constexpr bool is_alphanumeric(char letter) { return is_letter(letter) || is_digit(letter); }
constexpr bool is_in_name(char letter) { return is_alphanumeric(letter) || letter == '_'; }
constexpr bool is_among(char letter, std::string_view letters) { return letters.contains(letter); }

// The start of the text, for as long as its characters fit.
std::string_view leading(std::string_view text, auto fits) {
  return {text.begin(), std::ranges::find_if_not(text, fits)};
}

}  // namespace karsa::guards
