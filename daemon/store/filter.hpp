// The `q` language, compiled to SQL in which every value is a bound parameter.
#pragma once

#include <functional>

#include "base/json.hpp"

namespace karsa {

// A condition on the document table.
struct Condition {
  std::string sql = "1";
  json::array arguments;

  Condition& also(const Condition& other);
};

// Throws for a top-level field that the collection does not have.
using FieldCheck = std::function<void(std::string_view name)>;

// The SQL for a field such as `title` or `network.mode`.
std::string field_sql(std::string_view path);
Condition field_is(std::string_view path, std::string_view value);
Condition compile_filter(std::string_view q, const FieldCheck& check_field);

}  // namespace karsa
