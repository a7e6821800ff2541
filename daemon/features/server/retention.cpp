#include "features/server/retention.hpp"

#include "features/server/changes.hpp"

namespace karsa {
namespace {

constexpr int64_t kBatch = 500;

struct Pruned {
  int64_t count = 0;
  Time up_to;
};

// Rows go, oldest first, while they are too old or there is too much. Those that are `needed` stay.
Pruned prune_log(Transaction& tx, std::string_view table, std::string_view needed, Time cutoff, uint32_t most_mb) {
  const auto is_due = [&, size = fmt::format("SELECT {}s FROM stored_bytes", table)](Time created_at) {
    return created_at < cutoff || tx.db.integer(size) > int64_t{most_mb} << 20U;
  };
  std::vector<std::pair<int64_t, Time>> rows;
  // Stopping at the first that is not due saves a walk through a long backlog.
  for (auto found = tx.db.query(fmt::format("SELECT seq, created_at, {} FROM {} ORDER BY seq", needed, table));
       std::ssize(rows) < kBatch && found.next() && is_due(found.time(1));) {
    if (found.integer(2) == 0) rows.emplace_back(found.integer(0), found.time(1));
  }
  Pruned pruned{0, cutoff};
  for (const auto& [seq, created_at] : rows) {
    if (!is_due(created_at)) break;
    pruned = {pruned.count + tx.db.execute(fmt::format("DELETE FROM {} WHERE seq = ?", table), {seq}),
              std::max(cutoff, created_at)};
  }
  return pruned;
}

int64_t prune_ended(Transaction& tx, std::string_view index, std::string_view which, Time cutoff) {
  const auto ids = tx.db.strings(fmt::format("SELECT id FROM document INDEXED BY {} WHERE frontmatter ->> '$.ended_at' "
                                             "< ? AND {} AND collection IN ('run', 'approval') LIMIT {}",
                                             index, which, kBatch),
                                 {to_timestamp(cutoff)});
  for (const auto& id : ids) {
    tx.db.execute("DELETE FROM transcript WHERE run = ?", {id});
    tx.db.execute("DELETE FROM document WHERE id = ?", {id});
  }
  return std::ssize(ids);
}

}  // namespace

bool prune(Transaction& tx, const Settings& from_file) {
  const auto settings = with_changes(tx.db, from_file);
  const auto events =
      prune_log(tx, "event", "EXISTS (SELECT 1 FROM pending_event WHERE pending_event.event = event.seq)",
                tx.now - settings.keep_events, settings.max_events_mb);
  // A fn's runs come as fast as events do, and go with them.
  auto most =
      std::max({events.count,
                prune_log(tx, "transcript", "0", tx.now - settings.keep_transcripts, settings.max_transcripts_mb).count,
                prune_ended(tx, "document_by_fn_ending", "frontmatter ->> '$.fn_id' IS NOT NULL", events.up_to),
                prune_ended(tx, "document_by_ending", "1", tx.now - settings.keep_runs)});
  const auto remove = [&](std::string_view sql, Database::Arguments arguments) {
    most = std::max(most, tx.db.execute(fmt::format(fmt::runtime(sql), kBatch), arguments));
  };
  remove("DELETE FROM chain WHERE id IN (SELECT id FROM chain WHERE last_run_at < ? AND state != 'held' LIMIT {})",
         {tx.now - settings.keep_events});
  remove(
      "DELETE FROM seen_delivery WHERE created_at < ? AND rowid IN (SELECT rowid FROM seen_delivery ORDER BY rowid "
      "LIMIT {})",
      {tx.now - settings.keep_events});
  for (const auto& person : tx.db.strings("SELECT id FROM document WHERE project = '' AND collection = 'user'")) {
    remove(
        "DELETE FROM document WHERE frontmatter ->> '$._created_at' < ? AND seq IN (SELECT seq FROM document WHERE "
        "project = ? AND collection = 'notification' ORDER BY seq LIMIT {})",
        {to_timestamp(tx.now - settings.keep_runs), person});
  }
  tx.db.execute("DELETE FROM spend WHERE day != '' AND day < ?", {to_timestamp(tx.now - std::chrono::days(3))});
  return most == kBatch;
}

}  // namespace karsa
