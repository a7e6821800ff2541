#include "features/automation/matching.hpp"

#include "base/text.hpp"
#include "features/automation/events.hpp"
#include "features/automation/subscribers.hpp"

namespace karsa {
namespace {

using Attrs = std::vector<std::pair<std::string, std::string>>;

constexpr size_t kMaxMatches = 50;
constexpr size_t kMaxAttrs = 10;

JsonView matches_of(const Document& listener) { return listener[listener.collection == "task" ? "events" : "matches"]; }

// So that 7 matches "7", as a query or a header has it.
std::string comparable(const json::value& value) {
  return json::serialize(value.is_string() ? value : json::value(json::serialize(value)));
}

void flatten(const Document& subscriber, const std::string& path, JsonView value, Attrs& attrs) {
  if (path == "to" && subscriber["user"] && value.text().starts_with('@')) {
    attrs.emplace_back(path, comparable(subscriber["user"].value()));
  } else if (value.value().is_object()) {
    for (const auto& [name, inner] : value.object())
      flatten(subscriber, fmt::format("{}{}{}", path, path.empty() ? "" : ".", std::string_view(name)), inner, attrs);
  } else if (!path.empty()) {
    attrs.emplace_back(path.starts_with("headers.") ? to_lower(path) : path, comparable(value.value()));
  }
}

Attrs attrs_of(const Document& subscriber, JsonView match) {
  Attrs attrs;
  flatten(subscriber, "", match["attrs"], attrs);
  return attrs;
}

// A document's fields need no `frontmatter.` before them, JSON in a string is looked into, and a list has each of its
// items.
std::vector<std::string> values_at(JsonView payload, std::string_view path) {
  const auto names = split(path, '.');
  auto here = payload[names.front()] ? payload : payload["frontmatter"];
  json::value parsed;
  for (const auto name : names) {
    if (here.value().is_string()) here = parsed = parse_json_or_null(here.string());
    here = here[name];
  }
  if (!here.value().is_array()) return {comparable(here.value())};
  std::vector<std::string> values;
  std::ranges::transform(here.items(), std::back_inserter(values), comparable);
  return values;
}

// Each call of a fn is an event too, so a wide match on those would never come to rest.
bool is_about_a_fn_run(const Event& event) {
  const JsonView payload(event.payload);
  return event.type.starts_with("karsa/run/") && (payload["fn_id"] || payload["frontmatter"]["fn_id"]);
}

// The runs of its fn, and the documents that it makes to wake its agent.
bool is_its_own_doing(const Document& subscriber, const Event& event) {
  if (!event.type.starts_with("karsa/") || event.type.starts_with("karsa/ext/")) return false;
  const JsonView payload(event.payload);
  return payload["subscriber_id"] == subscriber.id || payload["frontmatter"]["subscriber_id"] == subscriber.id ||
         payload["frontmatter"]["_subscriber_id"] == subscriber.id;
}

bool may_hear(const Document& subscriber, const Event& event) {
  const auto is_barred = [&](JsonView agent) { return agent && is_for_another(agent.text(), event); };
  return !is_barred(subscriber["user"]) && std::ranges::none_of(subscriber["_authors"].items(), is_barred);
}

bool fits(const Document& subscriber, const Event& event) {
  if (is_its_own_doing(subscriber, event) || !may_hear(subscriber, event)) return false;
  const JsonView payload(event.payload);
  const bool must_be_exact = is_about_a_fn_run(event);
  return std::ranges::any_of(matches_of(subscriber).items(), [&](JsonView match) {
    return (must_be_exact ? match["type"] == event.type : type_fits(match["type"].text(), event.type)) &&
           std::ranges::all_of(attrs_of(subscriber, match), [&](const auto& attr) {
             return std::ranges::contains(values_at(payload, attr.first), attr.second);
           });
  });
}

}  // namespace

std::vector<Field> shape_of_matches() {
  return {{.type = JsonType::object,
           .inner = {{.name = "type", .help = "A type, a prefix such as `karsa/ext/*`, or `*`.", .required = true},
                     {.name = "attrs",
                      .type = JsonType::object,
                      .help = "Values that the payload must have, by path, such as `headers.x-github-event`."}}}};
}

void check_matches(JsonView matches) {
  if (matches.items().size() > kMaxMatches) fail(Reason::too_large, "give at most {} matches", kMaxMatches);
  for (const JsonView match : matches.items()) {
    check_event_pattern(match["type"].text());
    if (match["attrs"].object().size() > kMaxAttrs)
      fail(Reason::too_large, "a match has at most {} `attrs`", kMaxAttrs);
    for (const auto& [name, value] : match["attrs"].object()) {
      if (value.is_array())
        fail(Reason::invalid, "`attrs.{}` is one value; for a choice of several, give one match for each",
             std::string_view(name));
    }
  }
}

void unindex_subscriber(Transaction& tx, std::string_view subscriber) {
  tx.db.execute("DELETE FROM subscription WHERE subscriber = ?", {subscriber});
}

void index_subscriber(Transaction& tx, const Document& subscriber) {
  unindex_subscriber(tx, subscriber.id);
  for (const JsonView match : matches_of(subscriber).items()) {
    auto attrs = attrs_of(subscriber, match);
    if (attrs.empty()) attrs.emplace_back();
    const auto crowding = [&](const auto& attr) {
      return tx.db.integer(
          "SELECT count(*) FROM (SELECT 1 FROM subscription WHERE project = ? AND pattern = ? AND attr = ? AND value = "
          "? LIMIT 50)",
          {subscriber.project, match["type"].text(), attr.first, attr.second});
    };
    const auto& [attr, value] = *std::ranges::min_element(attrs, {}, crowding);
    tx.db.execute("INSERT OR IGNORE INTO subscription VALUES (?, ?, ?, ?, ?)",
                  {subscriber.project, match["type"].text(), attr, value, subscriber.id});
  }
}

bool type_fits(std::string_view pattern, std::string_view type) {
  return pattern.ends_with('*') ? type.starts_with(pattern.substr(0, pattern.size() - 1)) : pattern == type;
}

bool accepts(const Document& subscriber, const Event& event) {
  return is_listening(subscriber) && fits(subscriber, event);
}

const std::vector<std::string>& SubscriberIndex::attrs_under(const ProjectId& project, const std::string& pattern) {
  const auto [place, is_new] = attrs_.try_emplace({project, pattern});
  for (std::string from; is_new; from = place->second.back() + '\x01') {
    const auto next = db_->strings(
        "SELECT attr FROM subscription WHERE project = ? AND pattern = ? AND attr >= ? ORDER BY attr LIMIT 1",
        {project, pattern, from});
    if (next.empty()) break;
    place->second.push_back(next.front());
  }
  return place->second;
}

void SubscriberIndex::add_candidates(const Event& event, const std::string& pattern,
                                     std::set<std::string>& candidates) {
  for (const auto& attr : attrs_under(event.project, pattern)) {
    for (const auto& value : attr.empty() ? std::vector<std::string>{""} : values_at(event.payload, attr)) {
      for (auto& id : db_->strings(
               "SELECT subscriber FROM subscription WHERE project = ? AND pattern = ? AND attr = ? AND value = ?",
               {event.project, pattern, attr, value}))
        candidates.insert(std::move(id));
    }
  }
}

std::vector<Document> SubscriberIndex::subscribers_to(const Event& event) {
  std::set<std::string> candidates;
  add_candidates(event, event.type, candidates);
  add_candidates(event, "*", candidates);
  for (auto slash = event.type.find('/'); slash != std::string::npos; slash = event.type.find('/', slash + 1))
    add_candidates(event, event.type.substr(0, slash + 1) + "*", candidates);
  std::vector<Document> found;
  for (const auto& id : candidates) {
    if (!subscribers_.contains(id)) subscribers_.emplace(id, get_document(*db_, id));
    if (fits(subscribers_.at(id), event)) found.push_back(subscribers_.at(id));
  }
  return found;
}

}  // namespace karsa
