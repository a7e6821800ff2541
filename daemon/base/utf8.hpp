#pragma once

#include <string>
#include <string_view>

namespace karsa {

// Bytes that a program wrote, as text: whatever is not UTF-8 becomes U+FFFD.
std::string to_utf8(std::string_view bytes);
// The same for JSON. JavaScript can cut a string inside a surrogate pair and write the half as an escape.
std::string mend_json(std::string_view bytes);

}  // namespace karsa
