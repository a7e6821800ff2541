#pragma once

#include <string>
#include <string_view>

namespace karsa {

// In lower-case hexadecimal.
std::string sha256(std::string_view bytes);

std::string hmac_sha256(std::string_view key, std::string_view bytes);
// Takes the same time wherever they differ.
bool is_same_secret(std::string_view one, std::string_view other);

}  // namespace karsa
