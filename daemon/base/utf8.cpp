#include "base/utf8.hpp"

#include <glib.h>

#include <memory>

#include "base/text.hpp"

namespace karsa {

std::string to_utf8(std::string_view bytes) {
  if (bytes.empty()) return {};
  const std::unique_ptr<gchar, void (*)(void*)> text(g_utf8_make_valid(bytes.data(), std::ssize(bytes)), g_free);
  return text.get();
}

std::string mend_json(std::string_view bytes) {
  auto text = to_utf8(bytes);
  const auto is_half = [&](size_t at, std::string_view third_digits) {
    return at + 6 <= text.size() && to_lower(text.substr(at, 3)) == "\\ud" &&
           third_digits.contains(text.substr(at + 3, 1));
  };
  for (size_t at = 0; (at = text.find('\\', at)) != std::string::npos; at += 2) {
    if (is_half(at, "89abAB") && is_half(at + 6, "cdefCDEF")) {
      at += 6;
    } else if (is_half(at, "89abcdefABCDEF")) {
      text.replace(at, 6, "\\ufffd");
    }
  }
  return text;
}

}  // namespace karsa
