#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace karsa {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::string_view without_bom(std::string_view text);
std::string replace_all(std::string text, std::string_view from, std::string_view to);
std::vector<std::string_view> split(std::string_view text, char separator);

inline bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::contains(choices, text);
}

// These cut UTF-8 between characters.
std::string_view first_bytes(std::string_view text, size_t limit);
std::string_view last_bytes(std::string_view text, size_t limit);
// The first line, with "…" in place of what was cut.
std::string excerpt(std::string_view text, size_t limit);

template <class Number>
std::optional<Number> to_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

// Turns chunks of a stream into whole lines.
class LineBuffer {
 public:
  // Calls `on_line` with each line that `chunk` completes, without its newline.
  void feed(std::string_view chunk, auto on_line) {
    for (size_t end = 0; (end = chunk.find('\n')) != std::string_view::npos; chunk.remove_prefix(end + 1)) {
      if (partial_.empty()) {
        on_line(chunk.substr(0, end));
      } else {
        partial_.append(chunk.substr(0, end));
        on_line(std::string_view(std::exchange(partial_, {})));
      }
    }
    partial_.append(chunk);
  }
  size_t pending() const { return partial_.size(); }

 private:
  std::string partial_;
};

}  // namespace karsa
