// One SQLite connection, for one thread at a time.
#pragma once

#include <chrono>
#include <concepts>
#include <map>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "base/files.hpp"
#include "base/ids.hpp"
#include "base/time.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace karsa {

// A bound parameter. Text is not copied until the statement is bound.
struct SqlValue {
  // NOLINTBEGIN(google-explicit-constructor): these make up argument lists
  SqlValue(std::nullptr_t) {}
  SqlValue(std::integral auto number) : value(static_cast<int64_t>(number)) {}
  SqlValue(double number) : value(number) {}
  SqlValue(Time time) : value(time.time_since_epoch().count()) {}
  SqlValue(const std::convertible_to<std::string_view> auto& text) : value(std::string_view(text)) {}
  template <class Kind>
  SqlValue(const Id<Kind>& id) : value(std::string_view(id.str())) {}
  // NOLINTEND(google-explicit-constructor)
  std::variant<std::monostate, int64_t, double, std::string_view> value;
};

class Rows {
 public:
  explicit Rows(std::shared_ptr<sqlite3_stmt> statement) : statement_(std::move(statement)) {}
  Rows(Rows&&) = default;
  ~Rows();

  bool next();
  // Valid until the next row. NULL reads as "" and as 0.
  std::string_view text(int column) const;
  std::string string(int column) const { return std::string(text(column)); }
  int64_t integer(int column) const;
  double real(int column) const;
  Time time(int column) const { return Time(Duration(integer(column))); }

 private:
  std::shared_ptr<sqlite3_stmt> statement_;
};

class Database {
 public:
  enum class Mode : uint8_t { writer, reader };
  using Arguments = std::initializer_list<SqlValue>;

  Database(const fs::path& file, Mode mode);
  Database(const Database&) = delete;

  Rows query(std::string_view sql, Arguments arguments = {}) { return query(sql, std::span(arguments)); }
  Rows query(std::string_view sql, std::span<const SqlValue> arguments);
  // Returns how many rows changed.
  int64_t execute(std::string_view sql, Arguments arguments = {});
  // The first column of the first row, or 0.
  int64_t integer(std::string_view sql, Arguments arguments = {});
  // The first column of every row.
  std::vector<std::string> strings(std::string_view sql, Arguments arguments = {});
  void run_script(const std::string& sql);
  int64_t last_row() const;
  bool in_transaction() const;
  // Does nothing outside a transaction.
  void roll_back() noexcept;
  // Statements that are still running after this long fail.
  void limit_time(Duration limit);

 private:
  std::shared_ptr<sqlite3_stmt> prepare(std::string_view sql);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<std::string, std::shared_ptr<sqlite3_stmt>, std::less<>> prepared_;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace karsa
