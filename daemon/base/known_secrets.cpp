#include "base/known_secrets.hpp"

#include <cstring>
#include <map>
#include <mutex>
#include <ranges>
#include <shared_mutex>

#include "base/json.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kShortestValue = 8;
constexpr size_t kShortestLine = 24;

struct Secret {
  std::string latest;
  std::set<std::string> spellings;
};

struct Known {
  std::shared_mutex mutex;
  std::map<SecretId, Secret> secrets;

  // All of them, where none are named.
  std::vector<std::string_view> spellings_of(const SecretIds* named) const {
    std::vector<std::string_view> spellings;
    for (const auto& [id, secret] : secrets) {
      if (named == nullptr || named->contains(id)) spellings.append_range(secret.spellings);
    }
    return spellings;
  }
};

Known& known() {
  static Known all;
  return all;
}

bool occurs_in(std::string_view text, std::string_view value) {
  return !text.empty() && ::memmem(text.data(), text.size(), value.data(), value.size()) != nullptr;
}

std::string hide(std::string text, const SecretIds* named) {
  const std::shared_lock lock(known().mutex);
  auto found = known().spellings_of(named);
  std::erase_if(found, [&](std::string_view value) { return !occurs_in(text, value); });
  // The longest first, as one may hold another.
  std::ranges::sort(found, std::greater(), &std::string_view::size);
  for (const auto value : found) text = replace_all(std::move(text), value, "[secret]");
  return text;
}

bool is_space(char letter) { return letter == ' ' || letter == '\n'; }

}  // namespace

void remember_secret(const SecretId& id, const std::string& value) {
  const std::unique_lock lock(known().mutex);
  auto& secret = known().secrets[id];
  secret.latest = value;
  if (value.size() < kShortestValue) return;
  // Tool calls and fns' results are kept as JSON.
  const auto quoted = json::serialize(json::string(value));
  secret.spellings.insert({value, quoted.substr(1, quoted.size() - 2)});
  for (const auto line : split(value, '\n')) {
    if (trim(line).size() >= kShortestLine && !line.starts_with("-----")) secret.spellings.emplace(trim(line));
  }
}

void forget_secret(const SecretId& id) {
  const std::unique_lock lock(known().mutex);
  known().secrets.erase(id);
}

std::optional<std::string> known_secret(const SecretId& id) {
  const std::shared_lock lock(known().mutex);
  const auto found = known().secrets.find(id);
  return found == known().secrets.end() ? std::nullopt : std::optional(found->second.latest);
}

std::string masked(std::string text, const SecretIds& secrets) { return hide(std::move(text), &secrets); }
std::string masked(std::string text) { return hide(std::move(text), nullptr); }

bool holds_a_secret(std::string_view text) {
  const std::shared_lock lock(known().mutex);
  return std::ranges::any_of(known().spellings_of(nullptr), [&](auto value) { return occurs_in(text, value); });
}

std::string StreamMask::feed(std::string_view piece) {
  auto text = masked(held_.append(piece), secrets_);
  // A value that has begun is shorter than the longest, and has no more spaces than any.
  size_t bytes = 0;
  std::ptrdiff_t spaces = 0;
  {
    const std::shared_lock lock(known().mutex);
    for (const auto value : known().spellings_of(&secrets_)) {
      bytes = std::max(bytes, value.size() - 1);
      spaces = std::max(spaces, std::ranges::count_if(value, is_space));
    }
  }
  const auto end = last_bytes(text, bytes);
  const auto before =
      std::ranges::find_if(end | std::views::reverse, [&](char letter) { return is_space(letter) && spaces-- == 0; });
  auto passed = text.size() - static_cast<size_t>(end.end() - before.base());
  // What comes in whole lines goes on in whole lines.
  if (text.ends_with('\n')) passed = std::string_view(text).substr(0, passed).rfind('\n') + 1;
  held_ = text.substr(passed);
  text.resize(passed);
  return text;
}

}  // namespace karsa
