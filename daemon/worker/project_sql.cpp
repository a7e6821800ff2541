#include "worker/project_sql.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "base/enums.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "worker/sql_marks.hpp"
#include "worker/sql_values.hpp"

namespace karsa {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::string_view kDatabaseFile = "project.db";

json::object error_reply(const Error& error, bool outside) {
  const auto reason = error.reason() == Reason::internal ? Reason::unavailable : error.reason();
  return {{"error", {{"reason", name_of(reason)}, {"message", to_utf8(error.what())}}}, {"outside", outside}};
}

class TimeLimit {
 public:
  TimeLimit(const SqlConnection& db, Clock::duration time, const ProjectSql::OnRunning& on_running)
      : db_(db), deadline_(Clock::now() + time), on_running_(on_running) {
    sqlite3_progress_handler(
        db.get(), 200, [](void* self) { return static_cast<TimeLimit*>(self)->has_passed() ? 1 : 0; }, this);
    on_running_(true);
  }
  ~TimeLimit() {
    on_running_(false);
    sqlite3_progress_handler(db_.get(), 0, nullptr, nullptr);
  }
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;

  bool has_passed() const { return Clock::now() > deadline_; }

 private:
  const SqlConnection& db_;
  Clock::time_point deadline_;
  const ProjectSql::OnRunning& on_running_;
};

// Each request has a connection of its own. So no state reaches the next one, closing rolls back whatever failed,
// and no statement that a virtual table has cached escapes the authorizer.
class Request {
 public:
  Request(const fs::path& file, const SqlLimits& limits, JsonView request)
      : request_(request), writes_(request["write"].is_true()), limits_(limits), db_(file, limits), rows_(limits) {}

  json::object answer(const ProjectSql::OnRunning& on_running) {
    try {
      const auto sql = checked_sql();
      guard_.trusting([&] { begin(); });
      run_script(sql, on_running);
      const int64_t last_rowid = sqlite3_last_insert_rowid(db_.get());
      if (writes_) commit();
      return {{"rows", rows_.take()},
              {"changes", changes_},
              {"last_insert_rowid", last_rowid},
              {"outside", marks_.was_read()}};
    } catch (const Error& error) {
      marks_.note_reads(guard_.effects().read);
      return error_reply(guard_.refusal().value_or(error), marks_.was_read());
    }
  }

 private:
  std::string checked_sql() const {
    const auto sql = without_bom(request_["sql"].text());
    if (sql.size() > limits_.sql_mib * kSqlMebibyte)
      fail(Reason::too_large, "the SQL is over {} MiB; split it, or pass long values as params", limits_.sql_mib);
    if (sql.find('\0') != std::string_view::npos) fail(Reason::invalid, "the SQL holds a NUL; save it as UTF-8");
    return std::string(sql) + '\0';
  }

  void begin() {
    db_.execute("PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY");
    if (writes_) {
      db_.execute(fmt::format("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = {}; PRAGMA max_page_count = {}",
                              16 * kSqlMebibyte,
                              limits_.database_mib * kSqlMebibyte / db_.integer("PRAGMA page_size")));
    }
    db_.execute(writes_ ? "BEGIN IMMEDIATE" : "PRAGMA query_only = ON; BEGIN");
    marks_.load();
  }

  void run_script(std::string_view sql, const ProjectSql::OnRunning& on_running) {
    const TimeLimit limit(db_, limits_.time, on_running);
    for (size_t count = 0;; guard_.start_statement()) {
      if (limit.has_passed()) db_.check(SQLITE_INTERRUPT);
      const auto statement = db_.take_statement(sql);
      if (!statement) return check_ending(count);
      if (!guard_.effects().is_wrapper) {
        check_allowed(statement, ++count);
        run(statement);
      } else if (guard_.defers_foreign_keys()) {
        guard_.trusting([&] { db_.execute("PRAGMA defer_foreign_keys = ON"); });
      }
    }
  }

  void check_allowed(const SqlStatement& statement, size_t count) const {
    const auto params = request_["params"];
    if (!writes_ && sqlite3_stmt_readonly(statement.get()) == 0)
      fail(Reason::forbidden, "a query cannot write; use karsa/sqldb/exec");
    if (count > 1 && !writes_) fail(Reason::invalid, "a query is one statement; for several, use karsa/sqldb/exec");
    if (count > 1 && !(params.items().empty() && params.object().empty()))
      fail(Reason::invalid, "params go with one statement; send each statement in a call of its own");
  }

  void check_ending(size_t count) const {
    if (guard_.awaits_commit())
      fail(Reason::invalid, "BEGIN has no COMMIT, and no transaction outlasts a call; send the whole of it at once");
    if (count == 0) fail(Reason::invalid, "the SQL has no statement to run");
  }

  void run(const SqlStatement& statement) {
    const auto& effects = guard_.effects();
    bind_params(db_, statement, request_["params"]);
    guard_.trusting([&] { marks_.before(statement, effects); });
    const int total_before = sqlite3_total_changes(db_.get());
    rows_.collect(db_, statement);
    if (sqlite3_total_changes(db_.get()) != total_before && !effects.defines && !effects.ends_names)
      changes_ += sqlite3_changes(db_.get());
    guard_.trusting([&] { marks_.after(effects); });
  }

  void commit() {
    // Full-text tables hold their last writes back until a savepoint or the commit.
    const auto flush = guard_.trusting([&] { return db_.prepare("SAVEPOINT flush"); });
    db_.step(flush);
    guard_.trusting([&] {
      marks_.after(guard_.effects());
      marks_.save(request_["outside"].is_true());
      db_.execute("COMMIT");
    });
  }

  JsonView request_;
  bool writes_;
  const SqlLimits& limits_;
  SqlConnection db_;
  SqlGuard guard_{db_};
  SqlMarks marks_{db_};
  SqlRows rows_;
  int64_t changes_ = 0;
};

Fd lock_folder(const fs::path& folder) {
  Fd lock(check(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open the project's database folder"));
  check(::flock(lock.get(), LOCK_EX), "lock the project's database folder");
  return lock;
}

void copy_database(const SqlConnection& source, const SqlConnection& copy) {
  copy.execute("PRAGMA journal_mode = OFF");
  sqlite3_backup* backup = sqlite3_backup_init(copy.get(), "main", source.get(), "main");
  if (backup == nullptr) copy.check(sqlite3_errcode(copy.get()));
  const int code = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  if (code != SQLITE_DONE) copy.check(code);
}

}  // namespace

ProjectSql::ProjectSql(fs::path folder, const SqlLimits& limits, OnRunning on_running)
    : folder_(std::move(folder)), limits_(limits), on_running_(std::move(on_running)) {
  sqlite3_hard_heap_limit64(static_cast<int64_t>(limits.heap_mib * kSqlMebibyte));
}

json::object ProjectSql::answer(const json::value& request) try {
  open_once();
  if (!JsonView(request)["snapshot"].is_true())
    return Request(folder_ / kDatabaseFile, limits_, request).answer(on_running_);
  snapshot();
  return {};
} catch (const std::exception&) {
  return error_reply(to_error(std::current_exception()), false);
}

void ProjectSql::open_once() {
  if (anchor_) return;
  SqlConnection db(folder_ / kDatabaseFile, limits_);
  if (!db.names("PRAGMA journal_mode").contains("wal")) {
    // SQLite does not wait when two processes switch a new file at once.
    const auto lock = lock_folder(folder_);
    db.execute("PRAGMA journal_mode = WAL");
  }
  SqlMarks::create_table(db);
  anchor_ = std::move(db);
}

void ProjectSql::snapshot() const {
  const auto lock = lock_folder(folder_);
  const auto partial = folder_ / "snapshot.partial";
  fs::remove(partial);
  try {
    copy_database(SqlConnection(folder_ / kDatabaseFile, limits_), SqlConnection(partial, limits_));
  } catch (const Error&) {
    fs::remove(partial);
    throw;
  }
  fs::rename(partial, folder_ / "snapshot.db");
}

}  // namespace karsa
