#include "features/undo/tool_times.hpp"

#include "features/runs/runs.hpp"

namespace karsa {
namespace {

// A harness reports a call a little before or after it makes it.
constexpr Duration kSlack = std::chrono::seconds(1);
constexpr Time kNoEnd = Time::max() - kSlack;

}  // namespace

json::value tool_times_of(Database& db, const Document& run) {
  if (!run["context_tokens"]) return nullptr;
  std::vector<std::pair<Time, Time>> times;
  int unanswered = 0;
  for (auto rows =
           db.query("SELECT kind, created_at, substr(text, 1, 7) FROM transcript WHERE run = ? ORDER BY seq", {run.id});
       rows.next();) {
    const auto kind = enum_named<EntryKind>(rows.text(0));
    if (kind == EntryKind::tool) {
      if (unanswered++ == 0) times.emplace_back(rows.time(1), kNoEnd);
      if (rows.text(2) == "check: ") break;  // a task's check goes on to the end
    } else if (kind == EntryKind::output && !times.empty()) {
      unanswered = std::max(unanswered - 1, 0);
      if (unanswered == 0) times.back().second = rows.time(1);
    } else if (kind == EntryKind::text && std::exchange(unanswered, 0) > 0) {
      times.back().second = rows.time(1);  // a call without output leaves no entry
    }
  }
  json::array pairs;
  for (const auto& [from, to] : times)
    pairs.push_back(json::array{(from - kSlack).time_since_epoch().count(), (to + kSlack).time_since_epoch().count()});
  return pairs;
}

}  // namespace karsa
