// Files on their way through JSON.
#pragma once

#include "base/json.hpp"

namespace karsa {

// In base64, this much still fits into one request.
inline constexpr size_t kMaxPackedBytes = 6'000'000;

// `{text}` if the bytes are text, and otherwise `{base64}`.
json::object packed(std::string_view bytes);
std::string unpacked(JsonView content);

// Without a byte order mark, and with \n for every line ending.
std::string with_plain_lines(std::string_view saved);
// The same, ending in one newline unless it is empty.
std::string as_clean_text(std::string_view saved);

// Refuses what could lead out of a folder, or could not be shown on one line.
void require_inner_path(std::string_view path);

}  // namespace karsa
