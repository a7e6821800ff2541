#include "features/tasks/icalendar.hpp"

#include <libical/ical.h>
#include <mutex>
#include <set>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/tasks/series.hpp"

namespace karsa {
namespace {

std::string compact(LocalTime time) { return replace_all(replace_all(to_text(time), "-", ""), ":", ""); }
std::string in_utc(Time time) { return compact(Zone::at_offset({}).local(time)) + "Z"; }
std::string zone_id(const Zone& zone) {
  return zone.is_offset() ? "UTC" + replace_all(zone.name(), ":", "") : zone.name();
}

icalcomponent* describe_zone(const Zone& zone) {
  auto* builtin = zone.is_offset() ? nullptr : ::icaltimezone_get_builtin_timezone(zone.name().c_str());
  if (auto* known = builtin == nullptr ? nullptr : ::icaltimezone_get_component(builtin)) {
    auto* copy = ::icalcomponent_new_clone(known);
    ::icalproperty_set_tzid(::icalcomponent_get_first_property(copy, ICAL_TZID_PROPERTY), zone.name().c_str());
    return copy;
  }
  const auto offset = replace_all(std::string(last_bytes(zone.format(system_time()), 6)), ":", "");
  return ::icalcomponent_new_from_string(
      fmt::format("BEGIN:VTIMEZONE\nTZID:{0}\nBEGIN:STANDARD\nDTSTART:19700101T000000\nTZOFFSETFROM:{1}\nTZOFFSETTO:{1}"
                  "\nEND:STANDARD\nEND:VTIMEZONE\n",
                  zone_id(zone), offset)
          .c_str());
}

// The standard wants the start to be an occurrence, and the end of a timed rule in UTC.
std::string timing_of(const Document& task, Moment moment) {
  std::string rule;
  if (task["repeat"]) {
    Occurrences occurrences(Rule(task["repeat"].text()), moment);
    if (occurrences.next()) moment.local = occurrences.progress().last;
    rule = task["repeat"].text();
    if (const auto until = rule.find("UNTIL=");
        until != std::string::npos && !rule.ends_with('Z') && !moment.is_whole_day) {
      const auto end = ::icaltime_from_string(
          (rule.substr(until + 6) + (contains(rule.substr(until + 6), "T") ? "" : "T235959")).c_str());
      rule = rule.substr(0, until + 6) +
             in_utc(moment.zone.instant(LocalTime(end.year, end.month, end.day, end.hour, end.minute, end.second)));
    }
    rule = "RRULE:" + rule + "\n";
  }
  if (moment.is_whole_day) return fmt::format("DTSTART;VALUE=DATE:{}\n{}", compact(moment.local).substr(0, 8), rule);
  return fmt::format("DTSTART;TZID={}:{}\nDURATION:PT{}M\n{}", zone_id(moment.zone), compact(moment.local),
                     task["duration"].integer(30), rule);
}

}  // namespace

std::string to_icalendar(const std::vector<Document>& tasks) {
  // libical loads its zones into globals.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const std::unique_ptr<icalcomponent, void (*)(icalcomponent*)> calendar(
      ::icalcomponent_new_from_string("BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:-//Karsa//Tasks//EN\nEND:VCALENDAR\n"),
      ::icalcomponent_free);
  std::set<std::string> zones;
  for (const auto& task : tasks) {
    const auto moment = moment_of(task);
    if (!moment.is_whole_day && zones.insert(moment.zone.name()).second)
      ::icalcomponent_add_component(calendar.get(), describe_zone(moment.zone));
    auto* event = ::icalcomponent_new_from_string(
        fmt::format("BEGIN:VEVENT\nUID:{}@karsa\nDTSTAMP:{}\n{}END:VEVENT\n", task.id,
                    in_utc(from_timestamp(task["_updated_at"].text()).value()), timing_of(task, moment))
            .c_str());
    ::icalcomponent_set_summary(event, printable(task["title"].text()).c_str());
    if (!task.body.empty()) ::icalcomponent_set_description(event, printable(task.body).c_str());
    ::icalcomponent_add_component(calendar.get(), event);
  }
  const std::unique_ptr<char, void (*)(void*)> text(::icalcomponent_as_ical_string_r(calendar.get()),
                                                    ::icalmemory_free_buffer);
  return text.get();
}

}  // namespace karsa
