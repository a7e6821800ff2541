#include "worker/sql_connection.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"

namespace karsa {

SqlConnection::SqlConnection(const fs::path& file, const SqlLimits& limits, std::string name)
    : folder_(file.parent_path()), limits_(limits), name_(std::move(name)) {
  sqlite3* db = nullptr;
  const int code = sqlite3_open_v2(file.c_str(), &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  db_.reset(db);
  check(code);
  sqlite3_busy_timeout(db, static_cast<int>(limits.time.count()));
}

void SqlConnection::check(int code) const {
  if (code == SQLITE_OK) return;
  const auto cause = to_utf8(first_bytes(sqlite3_errmsg(get()), 1000));
  switch (code) {
    case SQLITE_ERROR:
    case SQLITE_MISMATCH:
    case SQLITE_RANGE:
    case SQLITE_LOCKED:
      if (cause.starts_with("cannot VACUUM")) fail(Reason::forbidden, "VACUUM is not allowed; free space is reused");
      throw Error(Reason::invalid, cause);
    case SQLITE_CONSTRAINT: fail(Reason::conflict, "{}; nothing was changed", cause);
    case SQLITE_AUTH: throw Error(Reason::forbidden, cause);
    case SQLITE_INTERRUPT:
      fail(Reason::too_large, "the SQL ran for over {:g} s; add an index or do less at once",
           std::chrono::duration<double>(limits_.time).count());
    case SQLITE_NOMEM:
    case SQLITE_TOOBIG:
      fail(Reason::too_large, "the SQL needs over {} MiB of memory; do less at once", limits_.heap_mib);
    case SQLITE_FULL: fail_as_full();
    case SQLITE_BUSY: fail(Reason::unavailable, "{} is busy with other writes; try again", name_);
    default: fail(Reason::unavailable, "cannot use {}: {}; check the server's disk", name_, cause);
  }
}

// SQLite has one code for its page limit and for a full disk.
void SqlConnection::fail_as_full() const {
  std::error_code unknown;
  if (fs::space(folder_, unknown).available < kSqlMebibyte)
    fail(Reason::unavailable, "the server's disk is full; free some space and try again");
  fail(Reason::too_large, "{} would pass {} MiB; delete rows or drop tables", name_, limits_.database_mib);
}

void SqlConnection::execute(const std::string& sql) const {
  check(sqlite3_exec(get(), sql.c_str(), nullptr, nullptr, nullptr));
}

SqlStatement SqlConnection::take_statement(std::string_view& sql) const {
  sqlite3_stmt* statement = nullptr;
  while (statement == nullptr && !sql.empty()) {
    const char* rest = nullptr;
    // A length that includes a final NUL saves SQLite from copying the rest of a script for each statement.
    check(sqlite3_prepare_v2(get(), sql.data(), static_cast<int>(sql.size()), &statement, &rest));
    sql.remove_prefix(rest == sql.data() ? sql.size() : rest - sql.data());
  }
  return {statement, sqlite3_finalize};
}

bool SqlConnection::step(const SqlStatement& statement) const {
  const int code = sqlite3_step(statement.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) check(code);
  return code == SQLITE_ROW;
}

int64_t SqlConnection::integer(std::string_view sql) const {
  const auto statement = prepare(sql);
  return step(statement) ? sqlite3_column_int64(statement.get(), 0) : 0;
}

SqlNames SqlConnection::names(std::string_view sql) const {
  SqlNames found;
  for (const auto statement = prepare(sql); step(statement);) found.emplace(column_bytes(statement, 0));
  return found;
}

std::string_view column_bytes(const SqlStatement& statement, int column) {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement.get(), column));
  if (bytes == nullptr) return "";
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement.get(), column))};
}

}  // namespace karsa
