// The event log: every change, in commit order.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "base/time.hpp"
#include "store/cause.hpp"
#include "store/database.hpp"

namespace karsa {

// A place in the event log.
enum class Cursor : int64_t {};

struct Event {
  Cursor cursor{};  // zero for a passing event, which is streamed but not stored
  ProjectId project;
  std::string type;
  json::value payload;
  Time created_at;
  Cause cause;
};

// One op's view of the store. Its events are published if and when it commits.
struct Transaction {
  Database& db;
  Time now;
  std::vector<Event> events;
  // Of whatever is written now.
  Cause cause;

  // A document's `body` is not copied into the log, so that deleting the document deletes it.
  void emit(const ProjectId& project, std::string type, json::value payload);
  // A passing event: those who are listening hear it, and it is not stored.
  void announce(const ProjectId& project, std::string type, json::value payload) {
    events.push_back({Cursor{}, project, std::move(type), std::move(payload), now, cause});
  }
  // Takes back what the work wrote, unless it returns true. The same if it throws.
  void attempt(const std::function<bool()>& work);
};

// For work that a transaction does on another's behalf, such as starting the next run.
class CauseScope {
 public:
  CauseScope(Transaction& tx, Cause cause) : tx_(tx), outer_(std::exchange(tx.cause, std::move(cause))) {}
  CauseScope(const CauseScope&) = delete;
  ~CauseScope() { tx_.cause = std::move(outer_); }

 private:
  Transaction& tx_;
  Cause outer_;
};

Cursor latest_cursor(Database& db);
// A page of bounded size; an empty one means that there are no more.
std::vector<Event> events_after(Database& db, const ProjectId& project, Cursor cursor);
// Empty once it has been pruned.
std::optional<Event> find_event(Database& db, Cursor cursor);
json::value to_json(const Event& event);

}  // namespace karsa
