// The secrets' values that this process has seen, so that text which is kept or shown can be cleared of them.
#pragma once

#include <optional>
#include <utility>

#include "base/ids.hpp"

namespace karsa {

// Its earlier values stay masked.
void remember_secret(const SecretId& id, const std::string& value);
void forget_secret(const SecretId& id);
// The latest, without waiting for the keyring.
std::optional<std::string> known_secret(const SecretId& id);

// With [secret] in the place of each known value, or long line of one. One of under 8 bytes is left, as plain words
// would match it.
std::string masked(std::string text);

// The same for text that comes in pieces, which may cut a value in two.
class StreamMask {
 public:
  // Holds back an end that could be the start of a value.
  std::string feed(std::string_view piece);
  std::string finish() { return masked(std::exchange(held_, {})); }

 private:
  std::string held_;
};

}  // namespace karsa
