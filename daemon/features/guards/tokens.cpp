// Credentials that show what they are: tokens with their issuer's prefix, and private keys in PEM armour.
#include <array>

#include "base/text.hpp"
#include "features/guards/detection.hpp"

namespace karsa::guards {
namespace {

constexpr bool is_base32(char letter) { return is_upper(letter) || is_digit(letter); }
constexpr bool is_base64(char letter) { return is_alphanumeric(letter) || is_among(letter, "+/="); }
constexpr bool is_base64url(char letter) { return is_in_name(letter) || letter == '-'; }
constexpr bool is_dotted(char letter) { return is_base64url(letter) || letter == '.'; }
constexpr bool is_in_path(char letter) { return is_alphanumeric(letter) || letter == '/'; }
constexpr bool is_in_id(char letter) { return is_lower(letter) || is_digit(letter); }

bool is_karsa_token(std::string_view body) {
  return leading(body, is_in_id).size() == 14 && body[14] == '_' && leading(body.substr(15), is_in_id).size() >= 40;
}
bool is_aws_key_id(std::string_view body) { return body.size() == 16; }
bool is_signed_claims(std::string_view body) { return body.contains(".eyJ"); }
bool starts_with_digit(std::string_view body) { return is_digit(body.front()); }
// For alphabets in which a long name could be written.
bool is_no_name(std::string_view body) {
  return looks_random(body) || (std::ranges::any_of(body, is_digit) && std::ranges::any_of(body, is_upper));
}

struct Format {
  std::string_view kind;
  std::string_view prefix;
  bool (*alphabet)(char);
  size_t shortest;  // after the prefix; issuers lengthen their tokens, so there is no longest
  bool (*has_shape)(std::string_view body) = nullptr;
};

constexpr auto kFormats = std::to_array<Format>({
    {"karsa_token", "karsa_", is_in_name, 55, is_karsa_token},
    {"karsa_join_link", "karsa://join/", is_in_id, 40},
    {"anthropic_key", "sk-ant-", is_base64url, 32, is_no_name},
    {"openrouter_key", "sk-or-v1-", is_alphanumeric, 64},
    {"openai_key", "sk-proj-", is_base64url, 32, is_no_name},
    {"openai_key", "sk-svcacct-", is_base64url, 32, is_no_name},
    {"openai_key", "sk-admin-", is_base64url, 32, is_no_name},
    {"openai_key", "sk-", is_alphanumeric, 32},
    {"github_token", "ghp_", is_alphanumeric, 36},
    {"github_token", "gho_", is_alphanumeric, 36},
    {"github_token", "ghu_", is_alphanumeric, 36},
    {"github_token", "ghs_", is_dotted, 36, is_no_name},
    {"github_token", "ghr_", is_alphanumeric, 36},
    {"github_token", "github_pat_", is_in_name, 60, is_no_name},
    {"gitlab_token", "glpat-", is_dotted, 20},
    {"gitlab_token", "gldt-", is_dotted, 20},
    {"gitlab_token", "glrt-", is_dotted, 20},
    {"gitlab_token", "glcbt-", is_dotted, 20},
    {"gitlab_token", "glptt-", is_dotted, 20},
    {"gitlab_token", "gloas-", is_dotted, 20},
    {"gitlab_token", "glagent-", is_dotted, 20},
    {"aws_access_key", "AKIA", is_base32, 16, is_aws_key_id},
    {"aws_access_key", "ASIA", is_base32, 16, is_aws_key_id},
    {"google_key", "AIza", is_base64url, 35},
    {"google_token", "ya29.", is_dotted, 40},
    {"slack_token", "xoxb-", is_base64url, 20, starts_with_digit},
    {"slack_token", "xoxp-", is_base64url, 20, starts_with_digit},
    {"slack_token", "xapp-", is_base64url, 20, starts_with_digit},
    {"slack_webhook", "hooks.slack.com/services/", is_in_path, 40},
    {"stripe_key", "sk_live_", is_alphanumeric, 20},
    {"stripe_key", "rk_live_", is_alphanumeric, 20},
    {"stripe_key", "sk_test_", is_alphanumeric, 20},
    {"stripe_key", "rk_test_", is_alphanumeric, 20},
    {"webhook_secret", "whsec_", is_base64, 32},
    {"npm_token", "npm_", is_alphanumeric, 36},
    {"pypi_token", "pypi-", is_base64url, 85, is_no_name},
    {"huggingface_token", "hf_", is_alphanumeric, 34},
    {"jwt", "eyJ", is_dotted, 60, is_signed_claims},
});

constexpr size_t kJudgedBytes = 256;
constexpr size_t kShortestKeyLine = 40;
// Room for the headers of an encrypted key, and for the quotes and indentation of one in source code.
constexpr size_t kLongestGapInKey = 200;

std::optional<Credential> match(const Format& format, std::string_view text) {
  const auto rest = text.substr(format.prefix.size());
  const auto body = leading(rest.substr(0, kJudgedBytes), format.alphabet);
  if (body.size() < format.shortest || (format.has_shape != nullptr && !format.has_shape(body))) return std::nullopt;
  if (is_placeholder(body.substr(0, format.shortest))) return std::nullopt;
  const auto token = text.substr(0, format.prefix.size() + leading(rest, format.alphabet).size());
  return Credential{format.kind, token.substr(0, token.find_last_not_of('.') + 1)};
}

// The size of the line, such as -----END RSA PRIVATE KEY-----, that the text starts with; or 0.
size_t armour_size(std::string_view text, std::string_view opening) {
  if (!text.starts_with(opening)) return 0;
  const auto label = leading(text.substr(opening.size(), 40), [](char next) { return is_base32(next) || next == ' '; });
  const auto size = opening.size() + label.size();
  return label.contains("PRIVATE KEY")
             ? size + leading(text.substr(size, 5), [](char next) { return next == '-'; }).size()
             : 0;
}

}  // namespace

std::optional<Credential> token_at(std::string_view text) {
  for (const auto& format : kFormats) {
    if (text.front() != format.prefix.front() || !text.starts_with(format.prefix)) continue;
    if (const auto token = match(format, text)) return token;
  }
  return std::nullopt;
}

// The armour alone is in every program that reads keys, so it takes a line of the key too.
std::optional<Credential> private_key_at(std::string_view text) {
  const auto opening = armour_size(text, "-----BEGIN ");
  if (opening == 0) return std::nullopt;
  auto end = opening;
  for (auto at = end; at < text.size() && at < end + kLongestGapInKey;) {
    if (const auto closing = armour_size(text.substr(at), "-----END ")) {
      if (end > opening) end = at + closing;
      break;
    }
    const auto line = leading(text.substr(at), is_base64);
    at += std::max<size_t>(line.size(), 1);
    if (line.size() >= kShortestKeyLine && (end > opening || !is_placeholder(line))) end = at;
  }
  if (end == opening) return std::nullopt;
  return Credential{"private_key", text.substr(0, end)};
}

}  // namespace karsa::guards
