#include "api/shape.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

bool has_type(const json::value& value, JsonType type) {
  switch (type) {
    case JsonType::string: return value.is_string();
    case JsonType::integer: return value.is_int64();
    case JsonType::number: return value.is_number();
    case JsonType::boolean: return value.is_bool();
    case JsonType::object: return value.is_object();
    case JsonType::array: return value.is_array();
    case JsonType::any: return true;
  }
  return false;
}

json::object schema_of(const Field& field) {
  auto schema = field.type == JsonType::object && !field.inner.empty() ? karsa::schema_of(field.inner) : json::object{};
  if (field.type != JsonType::any) schema["type"] = name_of(field.type);
  if (field.type == JsonType::array)
    schema["items"] = field.inner.empty() ? json::object{} : schema_of(field.inner.front());
  if (!field.help.empty()) schema["description"] = field.help;
  if (field.stamped) schema["readOnly"] = true;
  if (!field.choices.empty()) schema["enum"] = json::array(field.choices.begin(), field.choices.end());

  return schema;
}

}  // namespace

void check_value(const Field& field, const json::value& value, std::string_view path) {
  if (!has_type(value, field.type)) {
    fail(Reason::invalid, "`{}` must be of type {}, not {}", path, name_of(field.type),
         excerpt(json::serialize(value), 40));
  }
  if (!field.choices.empty() && !std::ranges::contains(field.choices, JsonView(value).text())) {
    fail(Reason::invalid, "`{}` must be one of: {}", path, fmt::join(field.choices, ", "));
  }
  if (field.inner.empty()) return;
  if (value.is_object()) check_members(field.inner, value.get_object(), "field", fmt::format("{}.", path));
  for (const auto& item : JsonView(value).items()) check_value(field.inner.front(), item, fmt::format("{}[]", path));
}

const Field& require_known(const std::vector<Field>& fields, std::string_view name, std::string_view noun,
                           std::string_view path) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  if (found != fields.end()) return *found;
  std::vector<std::string_view> known;
  for (const auto& field : fields) {
    if (!field.stamped) known.push_back(field.name);
  }
  fail(Reason::invalid, "unknown {} `{}{}`{}{}", noun, path, excerpt(name, 60),
       known.empty() ? "" : "; known are: ", fmt::join(known, ", "));
}

void check_members(const std::vector<Field>& fields, const json::object& object, std::string_view noun,
                   std::string_view path) {
  for (const auto& [name, value] : object) {
    const auto& field = require_known(fields, name, noun, path);
    if (!value.is_null()) check_value(field, value, std::string(path).append(name));
  }
  for (const auto& field : fields) {
    if (field.required && !JsonView::member(object, field.name)) {
      fail(Reason::invalid, "the {} `{}{}` is missing. {}", noun, path, field.name, field.help);
    }
  }
}

json::object schema_of(const std::vector<Field>& fields) {
  json::object properties;
  json::array required;
  for (const auto& field : fields) {
    properties[field.name] = schema_of(field);
    if (field.required) required.emplace_back(field.name);
  }
  return {{"type", "object"}, {"properties", properties}, {"required", required}, {"additionalProperties", false}};
}

}  // namespace karsa
