// The event log: every change, in commit order.
#pragma once

#include "base/json.hpp"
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
};

// One op's view of the store. Its events are published if and when it commits.
struct Transaction {
  Database& db;
  Time now;
  std::vector<Event> events;

  // A payload's `body` is a document's. It is not copied into the log, so that deleting the document deletes it.
  void emit(const ProjectId& project, std::string type, json::value payload);
  // A passing event: those who are listening hear it, and it is not stored.
  void announce(const ProjectId& project, std::string type, json::value payload) {
    events.push_back({Cursor{}, project, std::move(type), std::move(payload), now});
  }
};

Cursor latest_cursor(Database& db);
// A page of bounded size; an empty one means that there are no more.
std::vector<Event> events_after(Database& db, const ProjectId& project, Cursor cursor);
json::value to_json(const Event& event);

}  // namespace karsa
