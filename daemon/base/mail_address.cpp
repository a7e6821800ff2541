#include "base/mail_address.hpp"

#include <cctype>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxAddressBytes = 254;
constexpr size_t kMaxIdBytes = 900;

bool is_dotted(std::string_view text, std::string_view signs) {
  return std::ranges::all_of(split(text, '.'), [&](std::string_view word) {
    return !word.empty() && std::ranges::all_of(word, [&](char letter) {
      return std::isalnum(static_cast<unsigned char>(letter)) != 0 || signs.find(letter) != std::string_view::npos;
    });
  });
}

}  // namespace

void require_mail_address(std::string_view field, std::string_view address) {
  const auto at = address.find('@');
  // Some servers read % and ! as a route to another host.
  if (address.size() > kMaxAddressBytes || at == 0 || at >= address.size() - 1 || address.contains("=?") ||
      !is_dotted(address.substr(0, at), "#$&'*+-/=?^_`{|}~") || !is_dotted(address.substr(at + 1), "-"))
    fail(Reason::invalid,
         "`{}` has '{}'; write one bare address in ASCII, such as kim@example.org, and other domains as xn--…", field,
         one_line(first_bytes(address, 200), 80));
}

bool is_message_id(std::string_view id) {
  return !id.empty() && id.size() <= kMaxIdBytes && std::ranges::all_of(id, [](unsigned char letter) {
    return letter > ' ' && letter <= '~' && letter != '<' && letter != '>';
  });
}

}  // namespace karsa
