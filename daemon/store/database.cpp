#include "store/database.hpp"

#include <sqlite3.h>

#include "base/error.hpp"

namespace karsa {
namespace {

// Filters make statements of their own, so the cache needs a bound.
constexpr size_t kMaxPrepared = 256;

void require(sqlite3* connection, int result) {
  switch (result) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE: return;
    case SQLITE_FULL: fail(Reason::unavailable, "the disk that holds Karsa's state is full; free some space");
    case SQLITE_INTERRUPT: fail(Reason::too_large, "the query took too long; narrow its filter");
    default: fail(Reason::internal, "database: {}", ::sqlite3_errmsg(connection));
  }
}

int bind(sqlite3_stmt* statement, int at, const SqlValue& argument) {
  if (const auto* text = std::get_if<std::string_view>(&argument.value)) {
    // A null pointer would bind NULL.
    return ::sqlite3_bind_text64(statement, at, text->empty() ? "" : text->data(), text->size(), SQLITE_TRANSIENT,
                                 SQLITE_UTF8);
  }
  if (const auto* whole = std::get_if<int64_t>(&argument.value)) return ::sqlite3_bind_int64(statement, at, *whole);
  if (const auto* real = std::get_if<double>(&argument.value)) return ::sqlite3_bind_double(statement, at, *real);
  return ::sqlite3_bind_null(statement, at);
}

}  // namespace

Rows::~Rows() {
  if (!statement_) return;
  ::sqlite3_reset(statement_.get());
  ::sqlite3_clear_bindings(statement_.get());
}

bool Rows::next() {
  const int result = ::sqlite3_step(statement_.get());
  require(::sqlite3_db_handle(statement_.get()), result);
  return result == SQLITE_ROW;
}

std::string_view Rows::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(::sqlite3_column_text(statement_.get(), column));
  if (bytes == nullptr) return "";
  return {bytes, static_cast<size_t>(::sqlite3_column_bytes(statement_.get(), column))};
}

int64_t Rows::integer(int column) const { return ::sqlite3_column_int64(statement_.get(), column); }

Database::Database(const fs::path& file, Mode mode) : connection_(nullptr, ::sqlite3_close_v2) {
  // SQLite's own count of its memory takes a global lock on every allocation.
  [[maybe_unused]] static const int configured = ::sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  sqlite3* opened = nullptr;
  const int result = ::sqlite3_open_v2(file.c_str(), &opened,
                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  if (result != SQLITE_OK) fail(Reason::internal, "cannot open {}: {}", file.string(), ::sqlite3_errstr(result));
  ::sqlite3_busy_timeout(opened, 5000);
  run_script(mode == Mode::reader ? "PRAGMA query_only = ON"
                                  : "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
                                    "PRAGMA journal_size_limit = 16777216");
}

std::shared_ptr<sqlite3_stmt> Database::prepare(std::string_view sql) {
  const auto found = prepared_.find(sql);
  // A statement that some Rows still holds cannot be started again.
  if (found != prepared_.end() && found->second.use_count() == 1) return found->second;
  sqlite3_stmt* statement = nullptr;
  require(connection_.get(),
          ::sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr));
  std::shared_ptr<sqlite3_stmt> owned(statement, ::sqlite3_finalize);
  if (prepared_.size() >= kMaxPrepared) prepared_.clear();
  prepared_.emplace(sql, owned);
  return owned;
}

Rows Database::query(std::string_view sql, std::span<const SqlValue> arguments) {
  auto statement = prepare(sql);
  int at = 0;
  for (const auto& argument : arguments) require(connection_.get(), bind(statement.get(), ++at, argument));
  return Rows(std::move(statement));
}

int64_t Database::execute(std::string_view sql, Arguments arguments) {
  query(sql, arguments).next();
  return ::sqlite3_changes64(connection_.get());
}

int64_t Database::integer(std::string_view sql, Arguments arguments) {
  auto rows = query(sql, arguments);
  return rows.next() ? rows.integer(0) : 0;
}

std::vector<std::string> Database::strings(std::string_view sql, Arguments arguments) {
  std::vector<std::string> found;
  for (auto rows = query(sql, arguments); rows.next();) found.push_back(rows.string(0));
  return found;
}

void Database::run_script(const std::string& sql) {
  require(connection_.get(), ::sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

int64_t Database::last_row() const { return ::sqlite3_last_insert_rowid(connection_.get()); }

bool Database::in_transaction() const { return ::sqlite3_get_autocommit(connection_.get()) == 0; }

void Database::limit_time(Duration limit) {
  deadline_ = std::chrono::steady_clock::now() + limit;
  const auto is_late = [](void* self) {
    return static_cast<int>(std::chrono::steady_clock::now() > static_cast<Database*>(self)->deadline_);
  };
  ::sqlite3_progress_handler(connection_.get(), 100, is_late, this);
}

void Database::roll_back() noexcept {
  if (in_transaction()) ::sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

double Rows::real(int column) const { return ::sqlite3_column_double(statement_.get(), column); }

}  // namespace karsa
