// The shape of a param or a field. Validation, the schema and the reference all read this.
#pragma once

#include <vector>

#include "base/enums.hpp"
#include "base/json.hpp"

namespace karsa {

// Named as in JSON Schema.
BOOST_DEFINE_ENUM_CLASS(JsonType, string, integer, number, boolean, object, array, any)

struct Field {
  std::string_view name;
  JsonType type = JsonType::string;
  std::string_view help;
  bool required = false;
  // Only Karsa sets it.
  bool stamped = false;
  std::vector<std::string_view> choices;
  // An object's fields, where they are fixed; or the one shape of an array's items.
  std::vector<Field> inner;
};

void check_value(const Field& field, const json::value& value, std::string_view path);
// Refuses an unknown or missing member by name. `noun` is "param" or "field".
void check_members(const std::vector<Field>& fields, const json::object& object, std::string_view noun,
                   std::string_view path = "");
const Field& require_known(const std::vector<Field>& fields, std::string_view name, std::string_view noun,
                           std::string_view path = "");
json::object schema_of(const std::vector<Field>& fields);

}  // namespace karsa
