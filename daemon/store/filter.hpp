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

// Gives the SQL for a field, or throws if the collection has none such.
using FieldSql = std::function<std::string(std::string_view path)>;

// The SQL for a field such as `title` or `network.mode`.
std::string field_sql(std::string_view path);
Condition field_is(std::string_view path, std::string_view value);
// The same, in a form that cannot draw SQLite away from the index that the rest of the query wants.
inline Condition as_afterthought(const Condition& which) { return {"(" + which.sql + ") IS 1", which.arguments}; }
Condition compile_filter(std::string_view q, const FieldSql& sql_of);

}  // namespace karsa
