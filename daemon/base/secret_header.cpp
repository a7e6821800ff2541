#include "base/secret_header.hpp"

#include "base/error.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

constexpr std::string_view kPlaceholder = "{secret}";

}  // namespace

SecretHeader::SecretHeader(std::string_view given) {
  given = given.empty() ? "Authorization" : trim(given);
  const auto colon = std::min(given.find(':'), given.size());
  name_ = trim(given.substr(0, colon));
  const auto lowered = to_lower(name_);
  if (name_.empty() || lowered.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string::npos ||
      given != one_line(given, SIZE_MAX))
    fail(Reason::invalid, "`header` is a name such as X-Api-Key, or a line such as 'Authorization: token {}'",
         kPlaceholder);
  value_ = colon < given.size() ? trim(given.substr(colon + 1)) : lowered == "authorization" ? "Bearer" : "";
  if (!value_.contains(kPlaceholder)) value_ = std::string(trim(fmt::format("{} {}", value_, kPlaceholder)));
}

std::string SecretHeader::value_with(std::string_view secret) const {
  return replace_all(value_, kPlaceholder, secret);
}

}  // namespace karsa
