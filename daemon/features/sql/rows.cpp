#include "features/sql/rows.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "features/collections/collection.hpp"
#include "features/sql/sqldb.hpp"

namespace karsa {
namespace {

constexpr std::string_view kColumns = "_rowid_ AS _karsa_row, *";

// In backticks, since SQLite reads an unknown name in double quotes as text.
std::string quoted_name(std::string_view name) {
  return fmt::format("`{}`", replace_all(std::string(name), "`", "``"));
}

int64_t row_number(std::string_view id) {
  const auto number = to_number<int64_t>(id.substr(id.starts_with("row_") ? 4 : 0));
  if (!number) fail(Reason::not_found, "'{}' is not a row's id, such as row_7", excerpt(id, 60));
  return *number;
}

json::value to_document(json::value row) {
  const auto id = fmt::format("row_{}", JsonView(row)["_karsa_row"].integer());
  row.as_object().erase("_karsa_row");
  return json::object{{"id", id}, {"frontmatter", std::move(row)}, {"body", ""}};
}

Condition listing_of(const std::string& table, const json::object& given) {
  const auto params = param::decode<ListParams>(given);
  auto listing = read_listing(params, quoted_name);
  const auto value = listing.order_sql.empty() ? "_rowid_" : fmt::format("ifnull({}, -1e308)", listing.order_sql);
  if (*params.after)
    listing.where.also({fmt::format("({0}, _rowid_) {1} (SELECT {0}, _rowid_ FROM {2} WHERE _rowid_ = ?)", value,
                                    listing.descending ? '<' : '>', table),
                        {row_number(**params.after)}});
  return {fmt::format("SELECT {0} FROM {1} WHERE {2} ORDER BY {3} {4}, _rowid_ {4} LIMIT {5}", kColumns, table,
                      listing.where.sql, value, listing.descending ? "DESC" : "ASC", listing.limit),
          listing.where.arguments};
}

Condition statement_for(const std::string& table, std::string_view verb, const json::object& params) {
  if (verb == "list") return listing_of(table, params);
  if (!JsonView::member(params, "body").text().empty())
    fail(Reason::invalid, "a row has no `body`; its columns are its frontmatter");
  std::vector<std::string> names;
  json::array values;
  for (const auto& [name, value] : JsonView::member(params, verb == "create" ? "frontmatter" : "patch").object()) {
    names.push_back(quoted_name(name));
    values.push_back(value);
  }
  const auto assigned = fmt::format("({})", fmt::join(names, ", "));
  const auto places = fmt::format("({})", fmt::join(std::vector<char>(names.size(), '?'), ", "));
  if (verb == "create")
    return {fmt::format("INSERT INTO {} {} RETURNING {}", table,
                        names.empty() ? "DEFAULT VALUES" : assigned + " VALUES " + places, kColumns),
            values};
  values.emplace_back(row_number(JsonView::member(params, "id").text()));
  if (verb == "delete") return {fmt::format("DELETE FROM {} WHERE _rowid_ = ? RETURNING {}", table, kColumns), values};
  if (names.empty()) return {fmt::format("SELECT {} FROM {} WHERE _rowid_ = ?", kColumns, table), values};
  return {fmt::format("UPDATE {} SET {} = {} WHERE _rowid_ = ? RETURNING {}", table, assigned, places, kColumns),
          values};
}

}  // namespace

json::value call_on_rows(Call& call, std::string_view table, std::string_view verb, const json::object& params) {
  return with_sql(call, is_one_of(verb, {"get", "list"}) ? Mode::read : Mode::write,
                  [statement = statement_for(quoted_name(table), verb, params),
                   is_list = verb == "list"](const SqlRunner& run) -> json::value {
                    auto rows = run(statement.sql, statement.arguments).at("rows").as_array();
                    std::ranges::transform(rows, rows.begin(), to_document);
                    if (is_list) return rows;
                    if (rows.empty()) fail(Reason::not_found, "there is no such row");
                    return rows.front();
                  });
}

}  // namespace karsa
