#include "base/file_content.hpp"

// Unlike GLib's, its decoder stops at what is not base64.
#include <boost/beast/core/detail/base64.hpp>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"

namespace karsa {

namespace base64 = boost::beast::detail::base64;

json::object packed(std::string_view bytes) {
  if (bytes.find('\0') == std::string_view::npos && to_utf8(bytes) == bytes) {
    json::object content{{"text", bytes}};
    // JSON's escapes can make text six times as long.
    if (json::serialize(content).size() <= bytes.size() / 3 * 4 + 256) return content;
  }
  return {{"base64", to_base64(bytes)}};
}

std::string unpacked(JsonView content) {
  if (!content["text"] == !content["base64"]) fail(Reason::invalid, "give a file either as `text` or as `base64`");
  if (content["text"]) return content["text"].string();
  auto encoded = content["base64"].string();
  std::erase_if(encoded, [](char letter) { return letter == '\n' || letter == '\r'; });
  std::string bytes(encoded.size(), '\0');
  const auto [written, read] = base64::decode(bytes.data(), encoded.data(), encoded.size());
  if (read % 4 == 1 || encoded.find_first_not_of('=', read) != std::string::npos)
    fail(Reason::invalid, "`base64` is not valid near byte {}", read);
  bytes.resize(written);
  return bytes;
}

std::string with_plain_lines(std::string_view saved) {
  return replace_all(replace_all(std::string(without_bom(saved)), "\r\n", "\n"), "\r", "\n");
}

std::string as_clean_text(std::string_view saved) {
  auto text = with_plain_lines(saved);
  text.erase(text.find_last_not_of(" \t\n") + 1);
  return text.empty() ? text : text + "\n";
}

void require_inner_path(std::string_view path) {
  constexpr size_t kMaxPathBytes = 1024;
  constexpr size_t kMaxNameBytes = 255;
  const auto is_odd = [](std::string_view name) {
    return is_one_of(name, {"", ".", ".."}) || name.size() > kMaxNameBytes;
  };
  if (path.empty() || path.size() > kMaxPathBytes || path.ends_with('/') || path != one_line(path, SIZE_MAX) ||
      std::ranges::any_of(split(path, '/'), is_odd))
    fail(Reason::invalid,
         "'{}' is no path inside the folder; use one line of names and slashes, without . or .., of up to 1,024 bytes "
         "and 255 a name",
         excerpt(path, 200));
}

}  // namespace karsa
