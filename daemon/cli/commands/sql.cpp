// karsa sql
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

// What would not read back the same as a number, such as 007, stays text.
json::value bound_value(const std::string& given) {
  auto parsed = parse_json_or_null(given);
  const bool is_plain_number = (parsed.is_int64() && json::serialize(parsed) == given) ||
                               (parsed.is_double() && fmt::format("{}", parsed.get_double()) == given);
  return is_plain_number || parsed.is_string() || given == "null" ? parsed : json::value(given);
}

// A query is one statement; a dump, say, only starts with a PRAGMA.
bool only_reads(std::string_view sql) {
  if (sql.find_first_not_of("; \t\r\n", sql.find(';')) != std::string_view::npos) return false;
  const auto start = to_lower(trim(sql).substr(0, 10));
  return is_one_of(start.substr(0, start.find_first_not_of("abcdefghijklmnopqrstuvwxyz")),
                   {"select", "pragma", "explain", "values"});
}

int print_rows(const Invocation& invocation, JsonView rows) {
  if (rows.items().empty()) return 0;
  Row columns;
  for (const auto& column : JsonView(rows.items().front()).object()) columns.emplace_back(column.key());
  return print_list(invocation, rows, columns, [&](JsonView row) {
    Row cells;
    for (const auto& column : columns) cells.push_back(row[column] ? text_of(row[column]) : "NULL");
    return cells;
  });
}

int sql(Invocation& invocation) {
  if (!invocation.has("SQL") && is_terminal(stdin))
    throw UsageError("give a statement, as in `karsa sql \"SELECT * FROM inbox\"`");
  const auto text = text_argument(invocation.has("SQL") ? invocation.value("SQL") : "-");
  json::array params;
  std::ranges::transform(invocation.values("--param"), std::back_inserter(params), bound_value);
  const auto result =
      invocation.call(only_reads(text) ? "karsa/sqldb/query" : "karsa/sqldb/exec",
                      {{"sql", text}, {"params", params.empty() ? json::value() : json::value(params)}});
  if (invocation.printed_json(result)) return 0;
  const auto rows = result.is_array() ? JsonView(result) : JsonView(result)["rows"];
  if (rows) return print_rows(invocation, rows);
  return invocation.report(result, fmt::format("Changed {}.", counted(JsonView(result)["changes"].integer(), "row")));
}

}  // namespace

Commands sql_commands() {
  return {{"sql",
           "Run SQL on the project's own database",
           {{"SQL", optional, "In SQLite's dialect; - or nothing reads it from standard input"},
            {"--param", repeated, "The value for the next ?: a number, null or text; in double quotes, always text"}},
           sql}};
}

}  // namespace karsa::cli
