#include "worker/sql_guard.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace karsa {
namespace {

std::string lowered(const char* text) { return text == nullptr ? "" : to_lower(text); }

bool is_schema_table(std::string_view table) {
  return is_one_of(table, {"sqlite_master", "sqlite_schema", "sqlite_temp_master", "sqlite_temp_schema"});
}

bool describes_schema(std::string_view pragma) {
  return is_one_of(pragma, {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo",
                            "foreign_key_list", "foreign_key_check", "integrity_check", "quick_check"});
}

bool is_readable_setting(std::string_view pragma) {
  return is_one_of(pragma, {"page_count", "page_size", "max_page_count", "freelist_count", "data_version",
                            "schema_version", "user_version", "foreign_keys", "journal_mode", "synchronous", "encoding",
                            "collation_list", "function_list", "module_list", "compile_options"});
}

void protect_marks(std::string_view name) {
  if (name == kMarksTable) fail(Reason::forbidden, "{} is Karsa's own table; leave it out of the SQL", kMarksTable);
}

[[noreturn]] void refuse_temp() {
  fail(Reason::forbidden, "nothing TEMP is allowed, as it would not outlast the call; use WITH or an ordinary table");
}

void harden(const SqlConnection& db) {
  db.check(sqlite3_db_config(db.get(), SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr));
  db.check(sqlite3_db_config(db.get(), SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, nullptr));
  db.check(sqlite3_db_config(db.get(), SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, nullptr));
  sqlite3_limit(db.get(), SQLITE_LIMIT_ATTACHED, 0);
  // The modules left out, such as sqlite_dbpage, read around the authorizer.
  std::array<const char*, 11> kept{"fts3",      "fts4",      "fts5",       "fts5vocab",  "rtree", "rtree_i32",
                                   "json_each", "json_tree", "jsonb_each", "jsonb_tree", nullptr};
  db.check(sqlite3_drop_modules(db.get(), kept.data()));
}

}  // namespace

SqlGuard::SqlGuard(const SqlConnection& db) : db_(db) {
  harden(db);
  db.check(sqlite3_set_authorizer(db.get(), authorize, this));
}

SqlGuard::~SqlGuard() { sqlite3_set_authorizer(db_.get(), nullptr, nullptr); }

int SqlGuard::authorize(void* guard, int action, const char* first, const char* second, const char* database,
                        const char* within) {
  auto& self = *static_cast<SqlGuard*>(guard);
  // A user's trigger stays untrusted even when Karsa's own SQL fires it.
  if (self.trusted_ && within == nullptr) return SQLITE_OK;
  try {
    if (action == SQLITE_CREATE_VTABLE && lowered(database) == "temp") refuse_temp();
    if (action == SQLITE_INSERT && lowered(database) == "temp") refuse_temp();
    if (within != nullptr) self.effects_.read.insert(lowered(within));
    return self.judge(action, lowered(first), lowered(second));
  } catch (...) {
    if (!self.refusal_) self.refusal_ = to_error(std::current_exception());
    return SQLITE_DENY;
  }
}

int SqlGuard::judge(int action, const std::string& first, const std::string& second) {
  switch (action) {
    case SQLITE_SELECT:
    case SQLITE_RECURSIVE:
    case SQLITE_REINDEX:
    case SQLITE_ANALYZE: break;
    case SQLITE_READ: note_read(first); break;
    case SQLITE_INSERT:
    case SQLITE_UPDATE: note_write(first); break;
    case SQLITE_DELETE: protect_marks(first); break;
    case SQLITE_CREATE_TRIGGER: protect_marks(second); [[fallthrough]];
    case SQLITE_CREATE_TABLE:
    case SQLITE_CREATE_VTABLE:
    case SQLITE_CREATE_VIEW: note_definition(first); break;
    case SQLITE_CREATE_INDEX:
      protect_marks(second);
      effects_.defines = true;
      break;
    case SQLITE_ALTER_TABLE:
      note_definition(second);
      effects_.ends_names = true;
      break;
    case SQLITE_DROP_TABLE:
      // Whoever turned foreign keys off counts on a DROP not to cascade.
      if (defers_foreign_keys_)
        fail(Reason::forbidden,
             "foreign keys stay on, so DROP TABLE may delete rows that refer to the table; if that is safe, take out "
             "PRAGMA foreign_keys=OFF");
      [[fallthrough]];
    case SQLITE_DROP_VTABLE:
    case SQLITE_DROP_VIEW:
    case SQLITE_DROP_INDEX:
    case SQLITE_DROP_TRIGGER:
      protect_marks(first);
      effects_.ends_names = true;
      break;
    case SQLITE_FUNCTION:
      if (is_one_of(second, {"load_extension", "fts3_tokenizer"}))
        fail(Reason::forbidden, "{}() is not allowed", second);
      break;
    case SQLITE_PRAGMA: return judge_pragma(first, second);
    case SQLITE_TRANSACTION: return judge_transaction(first);
    case SQLITE_SAVEPOINT:
      fail(Reason::invalid, "each call is one transaction, all or nothing; take out the savepoints");
    case SQLITE_ATTACH:
    case SQLITE_DETACH: fail(Reason::forbidden, "ATTACH and DETACH are not allowed: a project has one database");
    default: refuse_temp();
  }
  return SQLITE_OK;
}

int SqlGuard::judge_pragma(const std::string& name, const std::string& value) {
  if (describes_schema(name)) {
    if (!effects_.ends_names) effects_.read.emplace(kSchemaTable);
    return SQLITE_OK;
  }
  if (value.empty() && is_readable_setting(name)) return SQLITE_OK;
  if (name != "foreign_keys")
    fail(Reason::forbidden, "this PRAGMA {} is not allowed; only those that read are, such as table_info",
         excerpt(name, 100));
  // A dump starts by turning them off, to load its rows in any order. Checking at the end allows that too.
  if (is_one_of(value, {"off", "0", "false", "no"})) defers_foreign_keys_ = true;
  effects_.is_wrapper = true;
  return SQLITE_IGNORE;
}

int SqlGuard::judge_transaction(const std::string& verb) {
  if (verb != (awaits_commit_ ? "commit" : "begin"))
    fail(Reason::invalid, "each call is one transaction, all or nothing; take out this {}", to_upper(verb));
  awaits_commit_ = !awaits_commit_;
  effects_.is_wrapper = true;
  return SQLITE_IGNORE;
}

void SqlGuard::note_read(const std::string& table) {
  if (table == "sqlite_stat4" && !effects_.ends_names) fail(Reason::forbidden, "sqlite_stat4 cannot be read");
  // SQLite reads its schema for its own ends too, so only a statement's program shows whether the user does.
  if (is_schema_table(table)) return;
  if (!table.starts_with("sqlite_") && table != kMarksTable) {
    effects_.read.insert(table);
  } else if (!effects_.ends_names) {
    effects_.read.emplace(kSchemaTable);
  }
}

void SqlGuard::note_write(const std::string& table) {
  protect_marks(table);
  if (!table.starts_with("sqlite_")) {
    effects_.written.insert(table);
  } else if (!is_schema_table(table) && !effects_.ends_names) {
    effects_.written.emplace(kSchemaTable);
  }
}

void SqlGuard::note_definition(const std::string& name) {
  protect_marks(name);
  effects_.defines = true;
  if (!name.starts_with("sqlite_")) effects_.defined.insert(name);
}

}  // namespace karsa
