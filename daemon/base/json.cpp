#include "base/json.hpp"

#include <fmt/format.h>
#include <algorithm>
#include "base/error.hpp"

namespace karsa {
namespace {

json::value parse(std::string_view text, json::error_code& error, size_t depth, json::storage_ptr storage = {}) {
  json::parse_options options;
  options.max_depth = depth;
  return json::parse(text, error, std::move(storage), options);
}

}  // namespace

JsonView JsonView::member(const json::object& object, std::string_view key) {
  const auto* found = object.if_contains(key);
  return found == nullptr ? JsonView() : JsonView(*found);
}

const json::value& JsonView::value() const {
  static const json::value null;
  return value_ == nullptr ? null : *value_;
}

const json::object& JsonView::object() const {
  static const json::object empty;
  return value().is_object() ? value().get_object() : empty;
}

std::string_view JsonView::text() const {
  return value().is_string() ? std::string_view(value().get_string()) : std::string_view("");
}

int64_t JsonView::integer(int64_t otherwise) const { return value().is_int64() ? value().get_int64() : otherwise; }

std::span<const json::value> JsonView::items() const {
  if (!value().is_array()) return {};
  return {value().get_array().data(), value().get_array().size()};
}

json::value parse_json(std::string_view text, std::string_view what) {
  json::error_code error;
  auto value = parse(text, error, kMaxJsonDepth);
  if (error == json::error::too_deep) fail(Reason::too_large, "{} nests deeper than {} levels", what, kMaxJsonDepth);
  if (error) fail(Reason::invalid, "{} is not valid JSON in UTF-8: {}", what, error.message());
  return value;
}

json::value parse_json_or_null(std::string_view text, json::storage_ptr storage) {
  json::error_code ignored;
  // Replies and other programs' output wrap what was itself allowed the full depth.
  return parse(text, ignored, 4 * kMaxJsonDepth, std::move(storage));
}

void merge_patch(json::object& target, const json::object& patch) {
  for (const auto& [key, value] : patch) {
    if (value.is_null()) {
      target.erase(key);
    } else if (value.is_object()) {
      auto& inner = target[key];
      merge_patch(inner.is_object() ? inner.get_object() : inner.emplace_object(), value.get_object());
    } else {
      target[key] = value;
    }
  }
}

std::vector<std::string> JsonView::strings() const {
  std::vector<std::string> texts;
  for (const JsonView item : items()) texts.push_back(item.string());
  return texts;
}

std::string canonical_json(const json::value& value) {
  std::vector<std::string> parts;
  for (const auto& item : JsonView(value).items()) parts.push_back(canonical_json(item));
  if (value.is_array()) return fmt::format("[{}]", fmt::join(parts, ","));
  if (!value.is_object()) return json::serialize(value);
  for (const auto& [key, member] : value.get_object())
    parts.push_back(json::serialize(json::string(key)) + ":" + canonical_json(member));
  std::ranges::sort(parts);
  return fmt::format("{{{}}}", fmt::join(parts, ","));
}

}  // namespace karsa
