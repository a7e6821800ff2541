#include "features/tasks/calendar.hpp"

#include "base/text.hpp"
#include "features/agents/people.hpp"
#include "features/tasks/icalendar.hpp"
#include "features/tasks/series.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxEntries = 2000;
constexpr int kMaxStepsToWindow = 20'000;

// Earliest first and without their bodies, until `visit` returns false.
void each_due(Database& db, const ProjectId& project, Time from, Time to, const std::string& which,
              const std::function<bool(const Document&)>& visit) {
  const auto sql = fmt::format(
      "SELECT id, frontmatter FROM document {1} AND project = ? AND collection = 'task' AND {0} >= ? AND {0} < ? ORDER "
      "BY {0}, seq",
      field_sql("_due"), which);
  for (auto rows = db.query(sql, {project, to_timestamp(from), to_timestamp(to)}); rows.next();) {
    if (!visit({rows.string(0), project, "task", parse_json_or_null(rows.text(1)).as_object()})) return;
  }
}

struct ListOccurrences {
  static constexpr OpInfo info{"karsa/task/occurrences", Access::members, Mode::read, Base::server,
                               "The times at which a task would run, the first included, in RFC 3339."};
  Param<std::string> when{"As in a task."};
  OptionalParam<std::string> timezone{"As in a task."};
  OptionalParam<std::string> repeat{"As in a task."};
  OptionalParam<int64_t> limit{"1 to 1,000; 10 by default."};
  OptionalParam<bool> upcoming{"Leave out those that have passed."};

  json::value run(Call& call) const {
    const auto most = limit->value_or(10);
    if (most < 1 || most > 1000) fail(Reason::invalid, "`limit` is 1 to 1,000");
    const auto moment =
        read_when(*when, *timezone ? std::optional(Zone::named(**timezone)) : std::nullopt, usual_zone(call));
    if (!*repeat && upcoming->value_or(false) && moment.instant <= call.tx.now) return json::array{};
    if (!*repeat) return json::array(1, json::value(moment.zone.format(moment.instant)));
    Occurrences occurrences(Rule(**repeat), moment);
    json::array times;
    for (int steps = 0; std::ssize(times) < most && steps < 60'000; ++steps) {
      const auto next = occurrences.next();
      if (!next) break;
      if (!upcoming->value_or(false) || *next > call.tx.now) times.emplace_back(moment.zone.format(*next));
    }
    return times;
  }
};
BOOST_DESCRIBE_STRUCT(ListOccurrences, (), (when, timezone, repeat, limit, upcoming))

struct ResolveTime {
  static constexpr OpInfo info{"karsa/time/resolve", Access::members, Mode::read, Base::server,
                               "A time as a person says it, as a task's `when`. Gives `{when, timezone}`."};
  Param<std::string> phrase{"Such as `mon 09:00`, `tomorrow 9am`, `in 2h`, `2026-10-30 09:00` or `now`."};
  OptionalParam<std::string> timezone{"The person's by default."};

  json::value run(Call& call) const {
    const auto zone = zone_for(call, *timezone);
    return json::object{{"when", read_phrase(*phrase, zone, call.tx.now)}, {"timezone", zone.name()}};
  }
};
BOOST_DESCRIBE_STRUCT(ResolveTime, (), (phrase, timezone))

struct GetCalendar {
  static constexpr OpInfo info{
      "karsa/task/calendar", Access::members, Mode::read, Base::project,
      "The tasks and coming occurrences of a week or a month: `{timezone, today, from, days, entries, complete}`. It "
      "has up to 2,000 entries, each `{task_id, title, status, assignee_id, at, whole_day, duration, repeats}`."};
  OptionalParam<std::string> span{"`week` (the default), which starts on Monday, or `month`."};
  OptionalParam<std::string> around{"A day in it; today by default."};
  OptionalParam<std::string> timezone{"The person's by default."};

  json::value run(Call& call) const {
    const auto zone = zone_for(call, *timezone);
    if (!is_one_of(span->value_or("week"), {"week", "month"})) fail(Reason::invalid, "`span` is week or month");
    const cctz::civil_day day(
        zone.local(*around ? read_when(read_phrase(**around, zone, call.tx.now), zone, zone).instant : call.tx.now));
    const bool is_month = *span == "month";
    const auto first =
        is_month ? cctz::civil_day(cctz::civil_month(day)) : cctz::prev_weekday(day + 1, cctz::weekday::monday);
    const auto end = is_month ? cctz::civil_day(cctz::civil_month(day) + 1) : first + 7;
    const auto entries = calendar_of(call.tx.db, call.project, zone, zone.instant(first), zone.instant(end));
    note_outside_items(call, entries);
    return json::object{{"timezone", zone.name()},
                        {"today", zone.day(call.tx.now)},
                        {"from", zone.day(zone.instant(first))},
                        {"days", end - first},
                        {"entries", entries},
                        {"complete", entries.size() < kMaxEntries}};
  }
};
BOOST_DESCRIBE_STRUCT(GetCalendar, (), (span, around, timezone))

struct ExportTasks {
  static constexpr OpInfo info{"karsa/task/export", Access::people, Mode::read, Base::project,
                               "The tasks that have a time, with their rules, as iCalendar: `{ics, next}`. Until "
                               "`next` is null, call again with it as the params, and join the pieces."};
  OptionalParam<int64_t> after{"From `next`: where the piece before ended."};
  OptionalParam<std::vector<std::string>> zones{"From `next`: the zones that earlier pieces have described."};

  json::value run(Call& call) const {
    constexpr size_t kPieceBytes = size_t{128} * 1024;
    std::string ics(*after ? "" : kCalendarStart);
    std::set<std::string> described;
    if (*zones) described.insert(zones->value().begin(), zones->value().end());
    auto rows = call.tx.db.query(
        fmt::format("SELECT seq, id FROM document WHERE project = ? AND collection = 'task' AND seq > ? AND {} IS NOT "
                    "NULL AND {} IS NULL AND {} != 'cancelled' ORDER BY seq",
                    field_sql("when"), field_sql("series_id"), field_sql("status")),
        {call.project, after->value_or(0)});
    while (rows.next()) {
      ics += to_icalendar(get_document(call.tx.db, rows.text(1)), described);
      if (ics.size() < kPieceBytes) continue;
      const json::object next{{"after", rows.integer(0)}, {"zones", json::array(described.begin(), described.end())}};
      return json::object{{"ics", ics}, {"next", next}};
    }
    return json::object{{"ics", ics.append(kCalendarEnd)}, {"next", nullptr}};
  }
};
BOOST_DESCRIBE_STRUCT(ExportTasks, (), (after, zones))

}  // namespace

void declare_calendar_ops(Registry& registry) {
  registry.add<ListOccurrences>();
  registry.add<ResolveTime>();
  registry.add<GetCalendar>();
  registry.add<ExportTasks>();
}

json::array calendar_of(Database& db, const ProjectId& project, const Zone& zone, Time from, Time to) {
  std::multimap<Time, json::object> entries;
  const auto add = [&](const Document& task, Time at) {
    entries.emplace(at, json::object{{"task_id", task.id},
                                     {"title", task["title"].value()},
                                     {"status", task["status"].value()},
                                     {"assignee_id", task["assignee_id"].value()},
                                     {"at", zone.format(at)},
                                     {"whole_day", !task["when"].text().contains('T') && at == zone.start_of_day(at)},
                                     {"duration", task["duration"].value()},
                                     {"repeats", task["repeat"] || task["series_id"]},
                                     {"_outside", task["_outside"].is_true()}});
    if (entries.size() > kMaxEntries) entries.erase(std::prev(entries.end()));
  };
  const auto has_room_for = [&](Time at) {
    return at < (entries.size() == kMaxEntries ? entries.rbegin()->first : to);
  };
  const auto due_of = [](const Document& task) { return from_timestamp(task["_due"].text()).value(); };
  const auto single = fmt::format("WHERE {} IS NULL", field_sql("repeat"));
  each_due(db, project, from, to, single, [&](const Document& task) {
    add(task, due_of(task));
    return entries.size() < kMaxEntries;
  });
  const auto repeating = fmt::format("INDEXED BY document_repeating WHERE {} IS NOT NULL AND {} IN ('todo', 'ready')",
                                     field_sql("repeat"), field_sql("status"));
  each_due(db, project, Time(), to, repeating, [&](const Document& series) {
    auto occurrences = occurrences_to_come(series);
    for (int steps = 0; steps < kMaxStepsToWindow; ++steps) {
      const auto next = occurrences.next();
      if (!next || !has_room_for(*next)) break;
      if (*next >= from) add(series, *next);
    }
    return has_room_for(due_of(series));
  });
  json::array sorted;
  for (auto& entry : entries) sorted.emplace_back(std::move(entry.second));
  return sorted;
}

}  // namespace karsa
