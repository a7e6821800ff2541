#include "features/guards/credentials.hpp"

#include "base/error.hpp"
#include "features/guards/detection.hpp"

namespace karsa {
namespace {

using guards::Credential;

// The size of an escape, such as \n, %3D or a terminal's colour, that would hide the start of the word after it.
size_t escape_size(std::string_view text) {
  if (text.starts_with('\\') && text.size() > 1 && guards::is_among(text[1], "nrt")) return 2;
  if (text.starts_with('%') && text.size() > 2 && guards::is_digit(text[1]) && guards::is_alphanumeric(text[2]))
    return 3;
  if (!text.starts_with("\x1b[")) return 0;
  return 3 +
         guards::leading(text.substr(2, 20), [](char next) { return guards::is_digit(next) || next == ';'; }).size();
}

std::optional<Credential> first_credential(std::string_view text) {
  size_t name_start = 0;
  for (size_t at = 0; at < text.size();) {
    const auto rest = text.substr(at);
    const auto word = guards::leading(rest, guards::is_alphanumeric);
    if (word.empty()) {
      if (const auto key = guards::private_key_at(rest)) return key;
      at += std::max<size_t>(escape_size(rest), 1);
      if (rest.front() != '_') name_start = at;
      continue;
    }
    if (const auto token = guards::token_at(rest)) return token;
    at += word.size();
    if (text.substr(at).starts_with('_')) continue;
    if (const auto assigned = guards::value_assigned_to(text.substr(name_start, at - name_start), text.substr(at))) {
      // A known format names its kind better.
      const auto onward = text.substr(static_cast<size_t>(assigned->value.data() - text.data()));
      const auto token = guards::token_at(onward);
      return Credential{token.value_or(*assigned).kind, assigned->value};
    }
  }
  return std::nullopt;
}

}  // namespace

void refuse_credentials(std::string_view text) {
  const auto found = first_credential(text);
  if (!found) return;
  const auto line = std::to_string(1 + std::count(text.data(), found->value.data(), '\n'));
  throw Error(Reason::secret_detected,
              fmt::format("line {} holds what looks like a credential ({}), so nothing was posted; say where it is "
                          "kept, or write a placeholder such as <key>",
                          line, found->kind),
              {{"kind", std::string(found->kind)}, {"line", line}});
}

std::string mask_credentials(std::string text) {
  std::string cleared;
  std::string_view rest = text;
  while (const auto found = first_credential(rest)) {
    cleared.append(rest.data(), found->value.data()).append("[masked: ").append(found->kind).append("]");
    rest = {found->value.end(), rest.end()};
  }
  if (cleared.empty()) return text;
  return cleared.append(rest);
}

}  // namespace karsa
