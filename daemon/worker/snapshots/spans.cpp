#include "worker/snapshots/spans.hpp"

#include <algorithm>

namespace karsa::snapshots {
namespace {

Instant now() { return std::chrono::system_clock::now(); }

}  // namespace

void Spans::open(const RunId& run, Deed deed, const fs::path& folder, Generation first) {
  archive_.query("INSERT INTO span (run, deed, folder, first) VALUES (?, ?, ?, ?)",
                 {run.str(), static_cast<int64_t>(deed), folder.native(), first});
}

void Spans::close(const RunId& run, Generation last) {
  archive_.query("UPDATE span SET last = ?, closed = ? WHERE run = ? AND closed IS NULL", {last, now(), run.str()});
}

void Spans::close_idle(const RunId& run) {
  archive_.query("UPDATE span SET last = first, closed = ? WHERE run = ? AND closed IS NULL", {now(), run.str()});
}

void Spans::close_all_but(const std::vector<std::string>& running, Generation last) {
  for (const auto& span : select("closed IS NULL", {})) {
    if (std::ranges::contains(running, span.run.str())) continue;
    archive_.query("UPDATE span SET is_uncertain = 1 WHERE id = ?", {span.id});
    close(span.run, last);
  }
}

void Spans::mark_redone(const Span& undo) {
  archive_.query("UPDATE span SET deed = ? WHERE id = ?", {static_cast<int64_t>(Deed::redone), undo.id});
}

std::vector<Span> Spans::of(const RunId& run, Deed deed) {
  return select("run = ? AND deed = ?", {run.str(), static_cast<int64_t>(deed)});
}

std::vector<Span> Spans::overlapping(const Span& span) {
  return select("id != ?1 AND max(first, ?2) < min(ifnull(last, ?3), ?3)",
                {span.id, span.first, span.last.value_or(archive_.latest())});
}

void Spans::prune(std::chrono::hours age) {
  // A day's worth at a time, since finding the content that is no longer needed reads every version.
  const bool some_are_old =
      archive_.integer("SELECT 1 FROM span WHERE closed < ? LIMIT 1", {now() - age - std::chrono::hours(24)}) != 0;
  const auto horizon = archive_.horizon();
  if (!some_are_old && horizon == Generation{}) return;
  archive_.transact(Archive::Durability::lazy, [&] {
    archive_.query("DELETE FROM span WHERE closed < ? OR (closed IS NOT NULL AND first < ?)", {now() - age, horizon});
    archive_.forget_before(Generation{archive_.integer("SELECT ifnull(min(first), ?) FROM span", {archive_.latest()})});
  });
}

std::vector<Span> Spans::select(std::string_view condition, Archive::Arguments arguments) {
  std::vector<Span> spans;
  archive_.query(
      fmt::format("SELECT id, run, deed, folder, first, last, closed, is_uncertain FROM span WHERE {} ORDER BY id",
                  condition),
      arguments, [&](const SqlStatement& row) {
        spans.push_back({column_integer(row, 0), RunId(column_bytes(row, 1)), static_cast<Deed>(column_integer(row, 2)),
                         std::string(column_bytes(row, 3)), Generation{column_integer(row, 4)}, std::nullopt,
                         column_integer(row, 7) != 0});
        if (column_integer(row, 6) != 0) spans.back().last = Generation{column_integer(row, 5)};
      });
  return spans;
}

}  // namespace karsa::snapshots
