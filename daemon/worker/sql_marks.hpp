// Follows the outside mark through one request's transaction.
#pragma once

#include "worker/sql_guard.hpp"

namespace karsa {

class SqlMarks {
 public:
  explicit SqlMarks(const SqlConnection& db) : db_(db) {}

  static void create_table(const SqlConnection& db);

  void load();
  void before(const SqlStatement& statement, const SqlEffects& effects);
  void after(const SqlEffects& effects);
  void note_reads(const SqlNames& tables);
  void save(bool request_is_outside);
  bool was_read() const { return was_read_; }

 private:
  SqlNames opened_by(const SqlStatement& statement) const;
  SqlNames names_in_schema() const;
  void follow_names();

  const SqlConnection& db_;
  SqlNames stored_;
  SqlNames marked_;
  SqlNames written_;
  SqlNames names_before_;
  int64_t schema_version_before_ = 0;
  bool was_read_ = false;
};

}  // namespace karsa
