#include "worker/snapshots/archive.hpp"

#include <unordered_set>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace karsa::snapshots {
namespace {

constexpr size_t kChunkBytes = size_t{256} << 10U;
// Karsa's own database is on the same disk.
constexpr int64_t kSpareDiskBytes = int64_t{256} << 20;

constexpr const char* kSchema = R"(
  PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
  PRAGMA journal_size_limit = 8388608;
  BEGIN;
  CREATE TABLE IF NOT EXISTS chunk (id INTEGER PRIMARY KEY, hash BLOB UNIQUE, bytes BLOB);
  CREATE TABLE IF NOT EXISTS version (
    path BLOB, since INTEGER, until INTEGER, kind, omission, mode, size, inode, modified, changed, first_changed,
    is_racy, content, PRIMARY KEY (path, since)) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS version_since ON version (since);
  CREATE INDEX IF NOT EXISTS version_until ON version (until) WHERE until IS NOT NULL;
  CREATE TABLE IF NOT EXISTS span (
    id INTEGER PRIMARY KEY, run, deed, folder, first, last, closed, is_uncertain DEFAULT 0);
  CREATE INDEX IF NOT EXISTS span_run ON span (run);
  CREATE INDEX IF NOT EXISTS span_closed ON span (closed);
  COMMIT;
)";

Entry entry_in(const SqlStatement& row) {
  return {static_cast<Kind>(column_integer(row, 0)),
          static_cast<Omission>(column_integer(row, 1)),
          static_cast<mode_t>(column_integer(row, 2)),
          {column_integer(row, 3), column_integer(row, 4), column_instant(row, 5)},
          column_instant(row, 6),
          column_integer(row, 7) != 0,
          std::string(column_bytes(row, 8))};
}

int bind_argument(sqlite3_stmt* statement, int at, const Archive::Argument& argument) {
  if (const auto* bytes = std::get_if<std::string_view>(&argument))
    return sqlite3_bind_blob64(statement, at, bytes->empty() ? "" : bytes->data(), bytes->size(), SQLITE_STATIC);
  if (const auto* time = std::get_if<Instant>(&argument))
    return sqlite3_bind_int64(statement, at, time->time_since_epoch().count());
  const auto* generation = std::get_if<Generation>(&argument);
  return sqlite3_bind_int64(statement, at,
                            generation != nullptr ? static_cast<int64_t>(*generation) : std::get<int64_t>(argument));
}

std::vector<int64_t> chunks_in(std::string_view content) {
  std::vector<int64_t> chunks;
  for (const auto word : split(content, ' ')) {
    if (const auto id = to_number<int64_t>(word)) chunks.push_back(*id);
  }
  return chunks;
}

}  // namespace

Archive::Archive(const fs::path& folder, const Limits& limits)
    : folder_(folder), limits_(limits), db_(folder / "snapshots.db", {}, "the snapshots") {
  db_.execute(kSchema);
}

void Archive::query(std::string_view sql, Arguments arguments, const std::function<void(const SqlStatement&)>& row) {
  auto found = prepared_.find(sql);
  if (found == prepared_.end()) found = prepared_.emplace(sql, db_.prepare(sql)).first;
  const auto& statement = found->second;
  const SqlStatement reset_afterwards(statement.get(), sqlite3_reset);
  for (int at = 0; const auto& argument : arguments) db_.check(bind_argument(statement.get(), ++at, argument));
  while (db_.step(statement)) {
    if (row) row(statement);
  }
}

int64_t Archive::integer(std::string_view sql, Arguments arguments) {
  int64_t result = 0;
  query(sql, arguments, [&](const SqlStatement& row) { result = column_integer(row, 0); });
  return result;
}

void Archive::transact(Durability durability, const std::function<void()>& work) {
  db_.execute(
      fmt::format("PRAGMA synchronous = {}; BEGIN IMMEDIATE", durability == Durability::synced ? "FULL" : "NORMAL"));
  try {
    work();
    db_.execute("COMMIT; PRAGMA synchronous = NORMAL");
  } catch (const std::exception&) {
    sqlite3_exec(db_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

bool Archive::was_written_by_another() {
  const auto version = db_.integer("PRAGMA data_version");
  return std::exchange(data_version_, version) != version;
}

Generation Archive::latest() { return Generation{db_.integer("PRAGMA user_version")}; }

Tree Archive::load() {
  Tree tree;
  query(
      "SELECT kind, omission, mode, size, inode, modified, changed, is_racy, content, path FROM version"
      " WHERE until IS NULL",
      {}, [&](const SqlStatement& row) { tree.set(column_bytes(row, 9), entry_in(row)); });
  return tree;
}

void Archive::add(const std::vector<Change>& changes) {
  const auto next = static_cast<int64_t>(latest()) + 1;
  for (const auto& [path, before, after] : changes) {
    if (before) query("UPDATE version SET until = ? WHERE path = ? AND until IS NULL", {next, path});
    if (!after) continue;
    query("INSERT INTO version VALUES (?1, ?2, NULL, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?9, ?10, ?11)",
          {path, next, static_cast<int64_t>(after->kind), static_cast<int64_t>(after->omission), after->mode,
           after->stamp.size, after->stamp.inode, after->stamp.modified, after->changed, after->is_racy ? 1 : 0,
           after->content});
  }
  db_.execute(fmt::format("PRAGMA user_version = {}", next));
}

void Archive::refresh(const std::string& path, const Entry& entry) {
  query(
      "UPDATE version SET omission = ?, size = ?, inode = ?, modified = ?, changed = ?, is_racy = ?, content = ?"
      " WHERE path = ? AND until IS NULL",
      {static_cast<int64_t>(entry.omission), entry.stamp.size, entry.stamp.inode, entry.stamp.modified, entry.changed,
       entry.is_racy ? 1 : 0, entry.content, path});
}

State Archive::state_at(const std::string& path, Generation at) {
  State state;
  query(
      "SELECT kind, omission, mode, size, inode, modified, first_changed, is_racy, content FROM version"
      " WHERE path = ?1 AND since <= ?2 AND ifnull(until > ?2, 1) ORDER BY since DESC LIMIT 1",
      {path, at}, [&](const SqlStatement& row) { state = entry_in(row); });
  return state;
}

std::vector<Change> Archive::changes(Generation from, Generation to) {
  std::vector<Change> changes;
  std::unordered_set<std::string> unknown;
  const auto compare = [&](const SqlStatement& row) {
    const std::string path(column_bytes(row, 0));
    Change change{path, state_at(path, from), state_at(path, to)};
    const bool is_unknown = !change.before && unknown.contains(parent_of(path));
    if (is_unknown || (change.before && change.before->is_folder() && !change.before->is_kept())) unknown.insert(path);
    if (!is_unknown && !same(change.before, change.after)) changes.push_back(std::move(change));
  };
  query(
      "SELECT path FROM version INDEXED BY version_since WHERE since > ?1 AND since <= ?2 UNION"
      " SELECT path FROM version INDEXED BY version_until WHERE until > ?1 AND until <= ?2 ORDER BY 1",
      {from, to}, compare);
  return changes;
}

std::vector<std::pair<std::string, Omission>> Archive::omitted(Generation at, int64_t at_most) {
  std::vector<std::pair<std::string, Omission>> paths;
  query(
      "SELECT path, omission FROM version WHERE omission != 0 AND since <= ?1 AND ifnull(until > ?1, 1)"
      " ORDER BY length(path) LIMIT ?2",
      {at, at_most}, [&](const SqlStatement& row) {
        paths.emplace_back(column_bytes(row, 0), static_cast<Omission>(column_integer(row, 1)));
      });
  return paths;
}

int64_t Archive::used_bytes() {
  return (db_.integer("PRAGMA page_count") - db_.integer("PRAGMA freelist_count")) * db_.integer("PRAGMA page_size");
}

int64_t Archive::room() {
  return std::min(limits_.archive_bytes - used_bytes(),
                  static_cast<int64_t>(fs::space(folder_).available) - kSpareDiskBytes);
}

std::string Archive::keep(std::string_view bytes) {
  std::string content;
  for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
    const auto chunk = bytes.substr(at, kChunkBytes);
    const auto hash = sha256(chunk);
    auto id = integer("SELECT id FROM chunk WHERE hash = ?", {hash});
    if (id == 0) {
      query("INSERT INTO chunk (hash, bytes) VALUES (?, ?)", {hash, chunk});
      id = sqlite3_last_insert_rowid(db_.get());
    }
    content += fmt::format("{} ", id);
  }
  return content;
}

std::optional<std::string> Archive::keep(int file) {
  buffer_.resize(kChunkBytes);
  std::string content;
  for (int64_t total = 0; total <= limits_.file_bytes;) {
    const auto size = retry_interrupted([&] { return ::read(file, buffer_.data(), buffer_.size()); });
    if (size < 0) break;
    if (size == 0) return content;
    total += size;
    content += keep(std::string_view(buffer_).substr(0, static_cast<size_t>(size)));
  }
  return std::nullopt;
}

void Archive::read(const Entry& file, const std::function<void(std::string_view)>& take) {
  for (const auto id : chunks_in(file.content)) {
    bool is_there = false;
    query("SELECT bytes FROM chunk WHERE id = ?", {id}, [&](const SqlStatement& row) {
      is_there = true;
      take(column_bytes(row, 0));
    });
    if (!is_there) fail(Reason::unavailable, "the snapshots are damaged: a file's content is missing");
  }
}

Generation Archive::horizon() {
  Generation oldest{};
  if (used_bytes() < limits_.archive_bytes / 10 * 7) return oldest;
  int64_t history = 0;
  query("SELECT until, sum(size * (omission = 0)) FROM version WHERE until IS NOT NULL GROUP BY 1 ORDER BY 1 DESC", {},
        [&](const SqlStatement& row) {
          history += column_integer(row, 1);
          if (history > limits_.archive_bytes / 4) oldest = std::max(oldest, Generation{column_integer(row, 0)});
        });
  return oldest;
}

void Archive::forget_before(Generation oldest) {
  query("DELETE FROM version WHERE until <= ?", {oldest});
  if (sqlite3_changes(db_.get()) == 0) return;
  std::unordered_set<int64_t> wanted;
  query("SELECT content FROM version WHERE kind = ?", {static_cast<int64_t>(Kind::file)}, [&](const SqlStatement& row) {
    for (const auto id : chunks_in(column_bytes(row, 0))) wanted.insert(id);
  });
  std::vector<int64_t> unwanted;
  query("SELECT id FROM chunk", {}, [&](const SqlStatement& row) {
    if (!wanted.contains(column_integer(row, 0))) unwanted.push_back(column_integer(row, 0));
  });
  for (const auto id : unwanted) query("DELETE FROM chunk WHERE id = ?", {id});
}

}  // namespace karsa::snapshots
