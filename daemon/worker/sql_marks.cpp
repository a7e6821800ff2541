#include "worker/sql_marks.hpp"

#include <algorithm>
#include <iterator>

#include "base/text.hpp"

namespace karsa {
namespace {

SqlNames without(const SqlNames& names, const SqlNames& others) {
  SqlNames rest;
  std::ranges::set_difference(names, others, std::inserter(rest, rest.end()));
  return rest;
}

size_t leading_filler(std::string_view sql) {
  for (size_t at = 0;;) {
    at = std::min(sql.find_first_not_of("; \t\r\n\f", at), sql.size());
    const auto opening = sql.substr(at, 2);
    if (opening != "--" && opening != "/*") return at;
    const std::string_view closing = opening == "--" ? "\n" : "*/";
    at = std::min(sql.find(closing, at + 2), sql.size()) + closing.size();
  }
}

void run_for_each(const SqlConnection& db, std::string_view sql, const SqlNames& names) {
  for (const auto& name : names) {
    const auto statement = db.prepare(sql);
    db.check(sqlite3_bind_text(statement.get(), 1, name.c_str(), -1, SQLITE_STATIC));
    db.step(statement);
  }
}

}  // namespace

void SqlMarks::create_table(const SqlConnection& db) {
  db.execute(
      fmt::format("CREATE TABLE IF NOT EXISTS {} (name TEXT PRIMARY KEY COLLATE NOCASE) WITHOUT ROWID", kMarksTable));
}

void SqlMarks::load() { marked_ = stored_ = db_.names(fmt::format("SELECT name FROM {}", kMarksTable)); }

void SqlMarks::before(const SqlStatement& statement, const SqlEffects& effects) {
  if (effects.defines) schema_version_before_ = db_.integer("PRAGMA schema_version");
  note_reads(effects.read);
  if (effects.ends_names) {
    names_before_ = names_in_schema();
  } else if (!was_read_ && !marked_.empty()) {
    note_reads(opened_by(statement));
  }
}

void SqlMarks::after(const SqlEffects& effects) {
  note_reads(effects.read);
  written_.insert(effects.written.begin(), effects.written.end());
  // CREATE ... IF NOT EXISTS often makes nothing.
  if (effects.defines && db_.integer("PRAGMA schema_version") != schema_version_before_) {
    written_.insert(effects.defined.begin(), effects.defined.end());
    written_.emplace(kSchemaTable);
  }
  if (effects.ends_names) follow_names();
}

void SqlMarks::note_reads(const SqlNames& tables) {
  was_read_ = was_read_ || std::ranges::any_of(tables, [&](const auto& table) { return marked_.contains(table); });
}

void SqlMarks::save(bool request_is_outside) {
  if (request_is_outside || was_read_) marked_.merge(written_);
  run_for_each(db_, fmt::format("DELETE FROM {} WHERE name = ?", kMarksTable), without(stored_, marked_));
  run_for_each(db_, fmt::format("INSERT INTO {} VALUES (?)", kMarksTable), without(marked_, stored_));
}

// The authorizer does not hear of the reads in `INSERT INTO a SELECT * FROM b`, nor of those for a join's USING.
SqlNames SqlMarks::opened_by(const SqlStatement& statement) const {
  if (sqlite3_stmt_isexplain(statement.get()) != 0) return {std::string(kSchemaTable)};
  constexpr int kOpcode = 1, kRootPage = 3;
  std::string_view sql = sqlite3_sql(statement.get());
  // The text starts with any empty statements that came before, and EXPLAIN cannot.
  sql.remove_prefix(leading_filler(sql));
  std::string pages = "0";
  bool opens_schema = false;
  for (const auto program = db_.prepare(fmt::format("EXPLAIN {}", sql)); db_.step(program);) {
    if (!is_one_of(column_bytes(program, kOpcode), {"OpenRead", "ReopenIdx"})) continue;
    const auto page = sqlite3_column_int64(program.get(), kRootPage);
    pages += fmt::format(",{}", page);
    opens_schema = opens_schema || page == 1;
  }
  auto tables = db_.names(
      fmt::format("SELECT lower(tbl_name) FROM sqlite_master WHERE rootpage > 0 AND rootpage IN ({})", pages));
  if (opens_schema) tables.emplace(kSchemaTable);
  return tables;
}

SqlNames SqlMarks::names_in_schema() const {
  return db_.names("SELECT lower(name) FROM sqlite_master WHERE type != 'index'");
}

// The authorizer is not told a table's new name, so the names that came inherit from those that went.
void SqlMarks::follow_names() {
  const auto names = names_in_schema();
  const auto gone = without(names_before_, names);
  const auto added = without(names, names_before_);
  for (auto* tables : {&marked_, &written_}) {
    if (std::erase_if(*tables, [&](const auto& table) { return gone.contains(table); }) > 0)
      tables->insert(added.begin(), added.end());
  }
}

}  // namespace karsa
