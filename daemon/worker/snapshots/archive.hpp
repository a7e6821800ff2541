// One place's snapshots, in one SQLite file. Content is kept once, in chunks. Each version of a path stands from one
// generation until another, so a snapshot that finds nothing new adds no row.
#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "worker/snapshots/entry.hpp"
#include "worker/sql_connection.hpp"

namespace karsa::snapshots {

struct Limits {
  int64_t file_bytes = int64_t{32} << 20;
  int64_t archive_bytes = int64_t{2} << 30;
  size_t entries = 500'000;
  std::chrono::hours age{24 * 14};
};

enum class Generation : int64_t {};

struct Change {
  std::string path;
  State before;
  State after;  // its `changed` is the ctime with which this version was first seen
};

class Archive {
 public:
  // Text is bound as bytes.
  using Argument = std::variant<int64_t, std::string_view, Generation, Instant>;
  using Arguments = std::initializer_list<Argument>;

  Archive(const fs::path& folder, const Limits& limits);

  // Calls `row`, if given, for each row.
  void query(std::string_view sql, Arguments arguments = {},
             const std::function<void(const SqlStatement&)>& row = nullptr);
  int64_t integer(std::string_view sql, Arguments arguments = {});
  // Only a `synced` one is sure to outlast a power cut, and with it all before it.
  enum class Durability : uint8_t { lazy, synced };
  void transact(Durability durability, const std::function<void()>& work);
  // Since the last call; true at first.
  bool was_written_by_another();

  Generation latest();
  Tree load();
  // Starts a generation. An empty state ends a path.
  void add(const std::vector<Change>& changes);
  // For an entry whose content and mode are as they were.
  void refresh(const std::string& path, const Entry& entry);
  // Sorted by path. Without those inside a folder that `from` omitted, where nothing is known of what was there.
  std::vector<Change> changes(Generation from, Generation to);
  // The topmost ones.
  std::vector<std::pair<std::string, Omission>> omitted(Generation at, int64_t at_most);

  // How many more bytes of content it takes.
  int64_t room();
  // Large files leave the last quarter to small ones.
  bool has_room_for_large(int64_t size) { return used_bytes() + size <= limits_.archive_bytes / 4 * 3; }
  // Returns an `Entry::content`.
  std::string keep(std::string_view bytes);
  // Nothing if it cannot be read, or has grown past the limit.
  std::optional<std::string> keep(int file);
  void read(const Entry& file, const std::function<void(std::string_view)>& take);

  // Once the archive is nearly full, the oldest generation to keep.
  Generation horizon();
  void forget_before(Generation oldest);

 private:
  State state_at(const std::string& path, Generation at);
  int64_t used_bytes();

  fs::path folder_;
  Limits limits_;
  SqlConnection db_;
  std::map<std::string, SqlStatement, std::less<>> prepared_;
  int64_t data_version_ = -1;
  std::string buffer_;
};

inline int64_t column_integer(const SqlStatement& row, int column) { return sqlite3_column_int64(row.get(), column); }
inline Instant column_instant(const SqlStatement& row, int column) {
  return Instant(std::chrono::nanoseconds(column_integer(row, column)));
}

}  // namespace karsa::snapshots
