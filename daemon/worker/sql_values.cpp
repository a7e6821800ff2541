#include "worker/sql_values.hpp"

#include <cmath>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"

namespace karsa {
namespace {

int bind_value(sqlite3_stmt* statement, int index, const json::value& value) {
  if (value.is_null()) return sqlite3_bind_null(statement, index);
  if (value.is_bool()) return sqlite3_bind_int(statement, index, value.get_bool() ? 1 : 0);
  if (value.is_int64()) return sqlite3_bind_int64(statement, index, value.get_int64());
  if (value.is_number()) return sqlite3_bind_double(statement, index, value.to_number<double>());
  const auto text = value.is_string() ? JsonView(value).string() : json::serialize(value);
  return sqlite3_bind_text64(statement, index, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
}

std::string placeholder(sqlite3_stmt* statement, int index) {
  const char* name = sqlite3_bind_parameter_name(statement, index);
  return name == nullptr ? "?" : name;
}

void bind_by_position(const SqlConnection& db, sqlite3_stmt* statement, std::span<const json::value> values) {
  const int count = sqlite3_bind_parameter_count(statement);
  const int given = static_cast<int>(values.size());
  if (given != count) {
    fail(Reason::invalid, "the SQL takes {} parameter{}, but params has {}{}", count, count == 1 ? "" : "s", given,
         given < count ? fmt::format("; give a value for {}", placeholder(statement, given + 1)) : "");
  }
  for (int index = 1; index <= count; ++index) db.check(bind_value(statement, index, values[index - 1]));
}

void bind_by_name(const SqlConnection& db, sqlite3_stmt* statement, const json::object& values) {
  SqlNames used;
  for (int index = 1; index <= sqlite3_bind_parameter_count(statement); ++index) {
    const auto name = placeholder(statement, index);
    if (name == "?") fail(Reason::invalid, "the SQL has a ? parameter; give params as an array, or write :name");
    const auto key = values.contains(name) ? name : name.substr(1);
    if (!values.contains(key)) fail(Reason::invalid, "params has no value for {}", name);
    db.check(bind_value(statement, index, values.at(key)));
    used.insert(key);
  }
  for (const auto& member : values) {
    const std::string_view key = member.key();
    if (!used.contains(key))
      fail(Reason::invalid, "the SQL does not use '{}'; take it out of params", excerpt(key, 100));
  }
}

std::vector<std::string> unique_column_names(sqlite3_stmt* statement) {
  std::vector<std::string> names;
  SqlNames taken;
  for (int column = 0; column < sqlite3_column_count(statement); ++column) {
    const char* given = sqlite3_column_name(statement, column);
    names.push_back(to_utf8(given == nullptr ? "" : given));
  }
  const SqlNames own(names.begin(), names.end());
  for (auto& name : names) {
    if (taken.insert(name).second) continue;
    const auto stem = name;
    for (int copy = 1; own.contains(name) || !taken.insert(name).second; ++copy)
      name = fmt::format("{}:{}", stem, copy);
  }
  return names;
}

// to_utf8 alone would replace NUL, which JSON can carry.
json::value text_value(std::string_view bytes) {
  std::string text;
  for (size_t end = 0; (end = bytes.find('\0')) != std::string_view::npos; bytes.remove_prefix(end + 1))
    text += to_utf8(bytes.substr(0, end)) + '\0';
  return json::string(text + to_utf8(bytes));
}

json::value real_value(double number) {
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  return number;  // SQLite turns NaN into NULL
}

json::value column_value(const SqlStatement& statement, int column, int type) {
  switch (type) {
    case SQLITE_INTEGER: return sqlite3_column_int64(statement.get(), column);
    case SQLITE_FLOAT: return real_value(sqlite3_column_double(statement.get(), column));
    case SQLITE_TEXT: return text_value(column_bytes(statement, column));
    case SQLITE_BLOB: return json::object{{"base64", to_base64(column_bytes(statement, column))}};
    default: return nullptr;
  }
}

}  // namespace

void bind_params(const SqlConnection& db, const SqlStatement& statement, JsonView params) {
  if (params.value().is_object()) return bind_by_name(db, statement.get(), params.object());
  if (params && !params.value().is_array()) fail(Reason::invalid, "params must be an array or an object");
  bind_by_position(db, statement.get(), params.items());
}

void SqlRows::collect(const SqlConnection& db, const SqlStatement& statement) {
  const auto columns = unique_column_names(statement.get());
  while (db.step(statement)) add(statement, columns);
}

void SqlRows::add(const SqlStatement& statement, const std::vector<std::string>& columns) {
  if (rows_.size() == limits_.rows)
    fail(Reason::too_large, "the result has over {} rows; add a LIMIT and read it in pages", limits_.rows);
  json::object row;
  size_t raw_bytes = 0;
  for (int column = 0; column < std::ssize(columns); ++column) {
    const int type = sqlite3_column_type(statement.get(), column);
    if (type == SQLITE_TEXT || type == SQLITE_BLOB)
      require_room(raw_bytes += sqlite3_column_bytes(statement.get(), column));
    row[columns[column]] = column_value(statement, column, type);
  }
  bytes_ += json::serialize(row).size() + 1;
  require_room(0);
  rows_.push_back(std::move(row));
}

void SqlRows::require_room(size_t bytes) const {
  if (bytes_ + bytes > limits_.result_mib * kSqlMebibyte)
    fail(Reason::too_large, "the result is over {} MiB; select fewer rows or columns", limits_.result_mib);
}

}  // namespace karsa
