// Without OpenSSL, which the karsa program does not load.
#pragma once

#include <string>
#include <string_view>

namespace karsa {

// Padded, on one line.
std::string to_base64(std::string_view bytes);
// Skips whatever is not of the alphabet, such as line breaks.
std::string from_base64(std::string_view text);

}  // namespace karsa
