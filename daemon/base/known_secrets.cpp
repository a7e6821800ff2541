#include "base/known_secrets.hpp"

#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <shared_mutex>

#include "base/json.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kShortestValue = 8;
constexpr size_t kShortestLine = 24;

struct LongestFirst {
  bool operator()(const std::string& one, const std::string& other) const {
    return one.size() != other.size() ? one.size() > other.size() : one < other;
  }
};

struct Known {
  std::shared_mutex mutex;
  std::map<SecretId, std::string> latest;
  std::set<std::string, LongestFirst> hidden;
};

Known& known() {
  static Known all;
  return all;
}

}  // namespace

void remember_secret(const SecretId& id, const std::string& value) {
  auto& all = known();
  const std::unique_lock lock(all.mutex);
  all.latest[id] = value;
  if (value.size() < kShortestValue) return;
  // Tool calls and fns' results are kept as JSON.
  const auto quoted = json::serialize(json::string(value));
  all.hidden.insert({value, quoted.substr(1, quoted.size() - 2)});
  for (const auto line : split(value, '\n')) {
    if (trim(line).size() >= kShortestLine && !line.starts_with("-----")) all.hidden.emplace(trim(line));
  }
}

void forget_secret(const SecretId& id) {
  const std::unique_lock lock(known().mutex);
  known().latest.erase(id);
}

std::optional<std::string> known_secret(const SecretId& id) {
  const std::shared_lock lock(known().mutex);
  const auto found = known().latest.find(id);
  return found == known().latest.end() ? std::nullopt : std::optional(found->second);
}

std::string masked(std::string text) {
  const std::shared_lock lock(known().mutex);
  for (const auto& value : known().hidden) {
    if (::memmem(text.data(), text.size(), value.data(), value.size()) != nullptr)
      text = replace_all(std::move(text), value, "[secret]");
  }
  return text;
}

std::string StreamMask::feed(std::string_view piece) {
  auto text = masked(held_ + std::string(piece));
  size_t safe = text.size();
  const std::shared_lock lock(known().mutex);
  for (const auto& value : known().hidden) {
    for (auto at = text.find(value.front(), text.size() - std::min(text.size(), value.size())); at < safe;
         at = text.find(value.front(), at + 1)) {
      if (value.starts_with(std::string_view(text).substr(at))) safe = at;
    }
  }
  held_ = text.substr(safe);
  text.resize(safe);
  return text;
}

}  // namespace karsa
