// Bytes sealed under a passphrase: "KARSA-SEAL-1", a 16-byte salt, a 16-byte tag, then AES-256-GCM.
// The key and the nonce come from scrypt (N = 2^17, r = 8, p = 1).
#pragma once

#include <optional>
#include <string>

namespace karsa {

std::string seal(std::string_view plain, std::string_view passphrase);
// Empty if the passphrase is wrong or the bytes are damaged.
std::optional<std::string> unseal(std::string_view sealed, std::string_view passphrase);

}  // namespace karsa
