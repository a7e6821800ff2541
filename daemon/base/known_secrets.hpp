// The secrets' values that this process has seen, so that text which is kept or shown can be cleared of them.
#pragma once

#include <optional>
#include <set>
#include <utility>

#include "base/ids.hpp"

namespace karsa {

using SecretIds = std::set<SecretId>;

// Its earlier values stay masked.
void remember_secret(const SecretId& id, const std::string& value);
void forget_secret(const SecretId& id);
// The latest, without waiting for the keyring.
std::optional<std::string> known_secret(const SecretId& id);

// With [secret] in the place of each of their values, or long line of one. One of under 8 bytes is left, as plain words
// would match it.
std::string masked(std::string text, const SecretIds& secrets);
// With all that are known. Whoever can both write the text and read the result could test guesses at any of them.
std::string masked(std::string text);
// Whether that would change it.
bool holds_a_secret(std::string_view text);

// For text that comes in pieces, which may cut a value in two.
class StreamMask {
 public:
  explicit StreamMask(SecretIds secrets = {}) : secrets_(std::move(secrets)) {}

  // Holds back the last words, whatever they are. Holding only what starts a value would spell it out, letter by
  // letter.
  std::string feed(std::string_view piece);
  std::string finish() { return masked(std::exchange(held_, {}), secrets_); }
  void add(SecretIds more) { secrets_.merge(more); }
  const SecretIds& secrets() const { return secrets_; }

 private:
  SecretIds secrets_;
  std::string held_;
};

}  // namespace karsa
