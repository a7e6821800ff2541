// Literal values that are given to names ending in _KEY, _TOKEN or _SECRET, in code, settings, commands and URLs.
#include "base/text.hpp"
#include "features/guards/detection.hpp"

namespace karsa::guards {
namespace {

constexpr size_t kShortestValue = 8;
constexpr size_t kLongValue = 20;
constexpr size_t kJudgedBytes = 128;
constexpr size_t kLongestGap = 64;
constexpr std::string_view kQuotes = "\"'`";

bool has_any(std::string_view text, std::string_view letters) {
  return text.find_first_of(letters) != std::string_view::npos;
}

// Most things called a key or a token are not secret, so the word before decides how much a value must look it.
enum class Secrecy : uint8_t { none, possible, plain };

Secrecy secrecy_of(std::string_view name) {
  const auto cut = name.rfind('_');
  if (cut == std::string_view::npos) return Secrecy::none;
  const auto noun = to_lower(name.substr(cut + 1));
  if (!is_one_of(noun, {"key", "token", "secret"})) return Secrecy::none;
  const auto before = name.substr(0, cut);
  const auto qualifier = to_lower(before.substr(before.rfind('_') + 1));
  if (noun == "secret" || is_one_of(qualifier, {"api", "secret", "access", "private", "auth", "refresh", "bearer",
                                                "bot", "signing", "encryption", "master"}))
    return Secrecy::plain;
  return is_one_of(qualifier, {"public", "pub", "publishable", "cache", "idempotency", "primary", "foreign", "sort",
                               "partition", "routing", "object", "s3", "storage", "page", "next", "continuation"})
             ? Secrecy::none
             : Secrecy::possible;
}

std::string_view after(std::string_view text, std::string_view skipped) {
  return text.substr(leading(text.substr(0, kLongestGap), [&](char next) { return is_among(next, skipped); }).size());
}

// What follows `=`, `:`, `:=`, `=>` or `: type =`; or a string that follows at once, as in a #define.
std::optional<std::string_view> right_side(std::string_view rest) {
  if (rest.starts_with(' ') && after(rest, " ").starts_with('"')) return after(rest, " ");
  rest = after(after(rest, "\\\"'`]*"), " \t");
  if (rest.starts_with("==") || rest.starts_with("::")) return std::nullopt;
  if (rest.starts_with(':')) {
    const auto type = leading(rest.substr(1, 20), [](char next) { return is_letter(next) || is_among(next, " &'"); });
    if (rest.substr(1 + type.size()).starts_with("= ")) rest.remove_prefix(1 + type.size());
  }
  for (const std::string_view sign : {":=", "=>", "?=", "=", ":"}) {
    if (rest.starts_with(sign)) return after(rest.substr(sign.size()), " \t");
  }
  return std::nullopt;
}

bool is_visible(char letter) { return letter > ' ' && letter <= '~'; }

struct Value {
  std::string_view onward;  // the text from its start
  std::string_view closers;
  bool is_literal;  // and not, perhaps, an expression

  std::string_view text(size_t limit) const {
    return leading(onward.substr(0, limit),
                   [this](char next) { return is_visible(next) && next != '\\' && !is_among(next, closers); });
  }
};

// A setting is NAME=value, as in a shell or a .env file, where a literal needs no quotes.
Value read_value(std::string_view text, bool is_setting) {
  // A quote that is itself in a string, or that of Python's bytes.
  const size_t lead = text.starts_with('\\') || text.starts_with('b') ? 1 : 0;
  if (text.size() > lead && is_among(text[lead], kQuotes)) {
    Value quoted{text.substr(lead + 1), text.substr(lead, 1), true};
    quoted.is_literal = !quoted.onward.substr(quoted.text(kJudgedBytes).size()).starts_with(' ');
    return quoted;
  }
  const Value bare{text, "\"'`,;&)]}", false};
  return is_setting && !has_any(bare.text(kJudgedBytes), "([") ? Value{text, kQuotes, true} : bare;
}

// It says where the secret is, or is a pattern to be filled in.
bool is_reference(std::string_view value) {
  const auto has = [&](std::string_view part) { return value.contains(part); };
  const bool is_path = is_among(value.front(), "/.~") || value.ends_with(".pem") || value.ends_with(".key");
  return is_among(value.front(), "$<%[{(") || has("${") || has("{{") || has("://") || value.ends_with('}') ||
         (is_path && !looks_random(value));
}

// Such as "client_secret" and "X-Api-Key": what a field or a variable is called.
bool is_label(std::string_view value) {
  const auto lowered = to_lower(value);
  const auto names = [&](std::string_view noun) { return lowered.ends_with(noun) || lowered.starts_with(noun); };
  return names("key") || names("token") || names("secret") || std::ranges::none_of(value, is_lower) ||
         has_any(value, "./:");
}

bool is_secret(std::string_view value, Secrecy secrecy, bool is_literal) {
  if (is_reference(value) || is_placeholder(value)) return false;
  const bool has_digit = std::ranges::any_of(value, is_digit);
  if (!is_literal) {
    const bool is_code = has_any(value, "([{<>") || (value.starts_with("0x") && value.size() < kLongValue);
    return !is_code && (has_digit || value.size() >= kLongValue) && looks_random(value);
  }
  if (looks_random(value)) return true;
  if (secrecy == Secrecy::plain && !is_label(value)) return true;
  // A long run of letters and digits is nobody's name for something.
  const auto unbroken = leading(value, is_alphanumeric).size();
  return has_digit && std::ranges::any_of(value, is_letter) && unbroken >= (secrecy == Secrecy::plain ? 8 : 12);
}

}  // namespace

std::optional<Credential> value_assigned_to(std::string_view name, std::string_view rest) {
  const auto secrecy = secrecy_of(name);
  const auto right = secrecy == Secrecy::none ? std::nullopt : right_side(rest);
  if (!right) return std::nullopt;
  const auto value = read_value(*right, right->data() == rest.data() + 1 && std::ranges::none_of(name, is_lower));
  const auto judged = value.text(kJudgedBytes);
  if (judged.size() < kShortestValue || !is_secret(judged, secrecy, value.is_literal)) return std::nullopt;
  return Credential{"assigned_secret", value.text(std::string_view::npos)};
}

}  // namespace karsa::guards
