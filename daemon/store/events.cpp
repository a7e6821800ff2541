#include "store/events.hpp"

#include <fmt/format.h>

namespace karsa {
namespace {

constexpr std::string_view kSelect =
    "SELECT event.seq, type, payload, created_at, body, cause, event.project FROM event LEFT JOIN document"
    " ON id = subject AND frontmatter ->> '$._rev' = payload ->> '$.frontmatter._rev'";

Event event_in(const Rows& row) {
  auto payload = parse_json_or_null(row.text(2));
  if (!row.text(4).empty()) payload.as_object()["body"] = row.text(4);
  return {Cursor{row.integer(0)},  ProjectId(row.text(6)), row.string(1), std::move(payload), row.time(3),
          parse_cause(row.text(5))};
}

// Callers write the payloads of the other types, and could name a document that is not theirs.
bool holds_document(std::string_view type, JsonView payload) {
  return type.starts_with("karsa/") && !type.starts_with("karsa/ext/") && payload["frontmatter"] && payload["body"];
}

}  // namespace

void Transaction::emit(const ProjectId& project, std::string type, json::value payload) {
  auto its_cause = cause;
  const bool is_document = holds_document(type, payload);
  json::value body;
  if (is_document) {
    body = std::exchange(payload.at("body"), "");
    its_cause.outside = cause.outside || JsonView(payload)["frontmatter"]["_outside"].is_true();
  }
  db.execute("INSERT INTO event (project, type, payload, created_at, cause, subject) VALUES (?, ?, ?, ?, ?, ?)",
             {project, type, json::serialize(payload), now, json::serialize(to_json(its_cause)),
              is_document ? SqlValue(JsonView(payload)["id"].text()) : SqlValue(nullptr)});
  if (is_document) payload.at("body") = std::move(body);
  events.push_back({Cursor{db.last_row()}, project, std::move(type), std::move(payload), now, std::move(its_cause)});
}

void Transaction::attempt(const std::function<bool()>& work) {
  const auto events_before = events.size();
  const auto take_back = [&] {
    db.run_script("ROLLBACK TO attempt; RELEASE attempt");
    events.resize(events_before);
  };
  db.execute("SAVEPOINT attempt");
  bool stands = false;
  try {
    stands = work();
  } catch (const std::exception&) {
    if (db.in_transaction()) take_back();
    throw;
  }
  if (!stands) return take_back();
  db.execute("RELEASE attempt");
}

Cursor latest_cursor(Database& db) {
  return Cursor{db.integer("SELECT seq FROM sqlite_sequence WHERE name = 'event'")};
}

std::vector<Event> events_after(Database& db, const ProjectId& project, Cursor cursor) {
  constexpr size_t kPageBytes = size_t{256} * 1024;
  static const auto sql = fmt::format("{} WHERE event.project = ? AND event.seq > ? ORDER BY event.seq", kSelect);
  auto rows = db.query(sql, {project, static_cast<int64_t>(cursor)});
  std::vector<Event> events;
  for (size_t bytes = 0; bytes < kPageBytes && rows.next(); bytes += rows.text(2).size() + rows.text(4).size())
    events.push_back(event_in(rows));
  return events;
}

std::optional<Event> find_event(Database& db, Cursor cursor) {
  static const auto sql = fmt::format("{} WHERE event.seq = ?", kSelect);
  auto rows = db.query(sql, {static_cast<int64_t>(cursor)});
  if (!rows.next()) return std::nullopt;
  return event_in(rows);
}

json::value to_json(const Event& event) {
  json::object object{{"type", event.type},
                      {"project", event.project.str()},
                      {"payload", event.payload},
                      {"created_at", to_timestamp(event.created_at)}};
  if (event.cursor != Cursor{}) object["cursor"] = static_cast<int64_t>(event.cursor);
  if (event.cause.outside) object["_outside"] = true;
  return object;
}

}  // namespace karsa
