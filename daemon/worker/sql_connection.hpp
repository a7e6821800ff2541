// SQLite's handles with owners, and its failures as Errors, for the databases that jobs keep.
#pragma once

#include <sqlite3.h>

#include <chrono>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "base/files.hpp"

namespace karsa {

struct SqlLimits {
  std::chrono::milliseconds time{5000};  // to run, and as long again to wait for another writer
  size_t rows = 10'000;
  size_t result_mib = 8;
  size_t sql_mib = 1;
  size_t heap_mib = 256;
  size_t database_mib = 1024;
};
inline constexpr size_t kSqlMebibyte = size_t{1} << 20;

using SqlStatement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;
using SqlNames = std::set<std::string, std::less<>>;

class SqlConnection {
 public:
  SqlConnection(const fs::path& file, const SqlLimits& limits, std::string name = "the project's database");

  sqlite3* get() const { return db_.get(); }
  void check(int code) const;
  void execute(const std::string& sql) const;
  // Takes the first statement off `sql`. Null when only comments and semicolons are left.
  SqlStatement take_statement(std::string_view& sql) const;
  SqlStatement prepare(std::string_view sql) const { return take_statement(sql); }
  // Whether there is a row.
  bool step(const SqlStatement& statement) const;
  int64_t integer(std::string_view sql) const;
  SqlNames names(std::string_view sql) const;

 private:
  [[noreturn]] void fail_as_full() const;

  fs::path folder_;
  SqlLimits limits_;
  std::string name_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> db_{nullptr, sqlite3_close_v2};
};

std::string_view column_bytes(const SqlStatement& statement, int column);

}  // namespace karsa
