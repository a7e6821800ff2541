#pragma once

#include <boost/json.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace karsa {

namespace json = boost::json;

inline constexpr size_t kMaxJsonDepth = 64;

// Looks into JSON of uncertain shape. Whatever is absent or of another type reads as empty.
// It owns nothing: the value must outlive the view.
class JsonView {
 public:
  JsonView() = default;
  JsonView(const json::value& value) : value_(&value) {}  // NOLINT(google-explicit-constructor): a view
  static JsonView member(const json::object& object, std::string_view key);

  JsonView operator[](std::string_view key) const { return member(object(), key); }
  std::string_view text() const;
  std::string string() const { return std::string(text()); }
  int64_t integer(int64_t otherwise = 0) const;
  double number(double otherwise = 0) const { return value().is_number() ? value().to_number<double>() : otherwise; }
  bool is_true() const { return value().is_bool() && value().get_bool(); }
  std::span<const json::value> items() const;
  std::vector<std::string> strings() const;
  const json::object& object() const;
  const json::value& value() const;
  // False for null and for what is absent.
  explicit operator bool() const { return !value().is_null(); }
  bool operator==(std::string_view other) const { return value().is_string() && text() == other; }

 private:
  const json::value* value_ = nullptr;
};

// Throws an Error that calls the text `what`.
json::value parse_json(std::string_view text, std::string_view what);
// Null if the text is not JSON.
json::value parse_json_or_null(std::string_view text, json::storage_ptr storage = {});
// RFC 7386.
void merge_patch(json::object& target, const json::object& patch);

// The same text for the same value, in whatever order its keys were given.
std::string canonical_json(const json::value& value);

// Null for empty text, which a merge patch reads as "remove".
inline json::value text_or_null(std::string_view text) { return text.empty() ? json::value() : json::value(text); }

}  // namespace karsa
