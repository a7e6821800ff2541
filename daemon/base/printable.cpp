#include "base/printable.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <boost/locale/utf.hpp>

#include "base/text.hpp"

namespace karsa {
namespace {

namespace utf = boost::locale::utf;

bool is_dangerous(utf::code_point point) {
  return (point < 0x20 && point != '\n' && point != '\t') || (point >= 0x7F && point <= 0x9F) ||
         (point >= 0x202A && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069) || point == 0x2028 ||
         point == 0x2029;
}

// Calls `visit(code point, its bytes)`. A byte that is not UTF-8 comes as U+FFFD.
void for_each_character(std::string_view text, auto visit) {
  for (const char* at = text.begin(); at != text.end();) {
    const char* start = at;
    const auto point = utf::utf_traits<char>::decode(at, text.end());
    if (point == utf::illegal || point == utf::incomplete) {
      at = start + 1;
      visit(0xFFFD, "\xEF\xBF\xBD");
    } else {
      visit(point, std::string_view(start, at));
    }
  }
}

std::string escape_dangerous(std::string_view text) {
  std::string safe;
  for_each_character(text, [&](utf::code_point point, std::string_view bytes) {
    safe += is_dangerous(point) ? fmt::format("\\u{:04x}", point) : std::string(bytes);
  });
  return safe;
}

// Near enough for alignment: East Asian scripts and emoji take two columns.
size_t columns_of(utf::code_point point) { return point >= 0x2E80 && point != 0xFFFD ? 2 : 1; }

}  // namespace

size_t width_of(std::string_view text) {
  size_t width = 0;
  for_each_character(text, [&](utf::code_point point, std::string_view) { width += columns_of(point); });
  return width;
}

std::string printable(std::string_view text) { return escape_dangerous(replace_all(std::string(text), "\r\n", "\n")); }

std::string one_line(std::string_view text, size_t columns) {
  auto flat = printable(text);
  std::ranges::replace_if(flat, [](char letter) { return letter == '\n' || letter == '\t'; }, ' ');
  if (width_of(flat) <= columns) return flat;
  std::string kept;
  size_t width = 0;
  for_each_character(flat, [&](utf::code_point point, std::string_view bytes) {
    width += columns_of(point);
    if (width < columns) kept += bytes;
  });
  return kept + "…";
}

}  // namespace karsa
