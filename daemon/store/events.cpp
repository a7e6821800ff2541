#include "store/events.hpp"

namespace karsa {

void Transaction::emit(const ProjectId& project, std::string type, json::value payload) {
  auto* body = payload.is_object() ? payload.get_object().if_contains("body") : nullptr;
  json::value text = body == nullptr ? json::value() : std::exchange(*body, "");
  db.execute("INSERT INTO event (project, type, payload, created_at) VALUES (?, ?, ?, ?)",
             {project, type, json::serialize(payload), now});
  if (body != nullptr) *body = std::move(text);
  events.push_back({Cursor{db.last_row()}, project, std::move(type), std::move(payload), now});
}

Cursor latest_cursor(Database& db) { return Cursor{db.integer("SELECT max(seq) FROM event")}; }

std::vector<Event> events_after(Database& db, const ProjectId& project, Cursor cursor) {
  constexpr size_t kPageBytes = size_t{256} * 1024;
  auto rows = db.query(
      "SELECT event.seq, type, payload, created_at, body FROM event LEFT JOIN document"
      " ON id = payload ->> '$.id' AND frontmatter ->> '$._rev' = payload ->> '$.frontmatter._rev'"
      " WHERE event.project = ? AND event.seq > ? ORDER BY event.seq",
      {project, static_cast<int64_t>(cursor)});
  std::vector<Event> events;
  for (size_t bytes = 0; bytes < kPageBytes && rows.next(); bytes += rows.text(2).size() + rows.text(4).size()) {
    auto payload = parse_json_or_null(rows.text(2));
    if (!rows.text(4).empty()) payload.as_object()["body"] = rows.text(4);
    events.push_back(
        {Cursor{rows.integer(0)}, project, rows.string(1), std::move(payload), Time(Duration(rows.integer(3)))});
  }
  return events;
}

json::value to_json(const Event& event) {
  json::object object{{"type", event.type},
                      {"project", event.project.str()},
                      {"payload", event.payload},
                      {"created_at", to_timestamp(event.created_at)}};
  if (event.cursor != Cursor{}) object["cursor"] = static_cast<int64_t>(event.cursor);
  return object;
}

}  // namespace karsa
