// JSON into a statement's parameters, and its rows into JSON.
#pragma once

#include "base/json.hpp"
#include "worker/sql_connection.hpp"

namespace karsa {

void bind_params(const SqlConnection& db, const SqlStatement& statement, JsonView params);

class SqlRows {
 public:
  explicit SqlRows(const SqlLimits& limits) : limits_(limits) {}

  // Runs the statement to its end.
  void collect(const SqlConnection& db, const SqlStatement& statement);
  json::array take() { return std::move(rows_); }

 private:
  void add(const SqlStatement& statement, const std::vector<std::string>& columns);
  void require_room(size_t bytes) const;

  SqlLimits limits_;
  json::array rows_;
  size_t bytes_ = 0;
};

}  // namespace karsa
