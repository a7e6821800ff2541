#include "features/tasks/icalendar.hpp"

#include <libical/ical.h>
#include <mutex>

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

// The standard wants a day where the start is one, and otherwise a time in UTC.
std::string with_standard_end(const std::string& rule, const Moment& start) {
  constexpr std::string_view kUntil = "UNTIL=";
  if (!rule.contains(kUntil)) return rule;
  const auto at = rule.find(kUntil) + kUntil.size();
  const auto given = rule.substr(at);
  const auto read = ::icaltime_from_string((given.contains('T') ? given : given + "T235959").c_str());
  const auto end = (given.ends_with('Z') ? Zone::at_offset({}) : start.zone)
                       .instant(LocalTime(read.year, read.month, read.day, read.hour, read.minute, read.second));
  return rule.substr(0, at) + (start.is_whole_day ? compact(start.zone.local(end)).substr(0, 8) : in_utc(end));
}

// The standard wants the start to be an occurrence.
std::string timing_of(const Document& task, Moment moment) {
  std::string rule;
  if (task["repeat"]) {
    Occurrences occurrences(Rule(task["repeat"].text()), moment);
    if (occurrences.next()) moment.local = occurrences.progress().last;
    rule = fmt::format("RRULE:{}\n", with_standard_end(task["repeat"].string(), moment));
  }
  if (moment.is_whole_day) return fmt::format("DTSTART;VALUE=DATE:{}\n{}", compact(moment.local).substr(0, 8), rule);
  return fmt::format("DTSTART;TZID={}:{}\nDURATION:PT{}M\n{}", zone_id(moment.zone), compact(moment.local),
                     task["duration"].integer(30), rule);
}

// Frees the component.
std::string into_text(icalcomponent* component) {
  const std::unique_ptr<char, void (*)(void*)> text(::icalcomponent_as_ical_string_r(component),
                                                    ::icalmemory_free_buffer);
  ::icalcomponent_free(component);
  return text.get();
}

}  // namespace

std::string to_icalendar(const Document& task, std::set<std::string>& zones_described) {
  // libical loads its zones into globals.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const auto moment = moment_of(task);
  const bool needs_zone = !moment.is_whole_day && zones_described.insert(moment.zone.name()).second;
  const auto zone = needs_zone ? into_text(describe_zone(moment.zone)) : "";
  auto* event = ::icalcomponent_new_from_string(
      fmt::format("BEGIN:VEVENT\nUID:{}@karsa\nDTSTAMP:{}\n{}END:VEVENT\n", task.id,
                  in_utc(from_timestamp(task["_updated_at"].text()).value()), timing_of(task, moment))
          .c_str());
  ::icalcomponent_set_summary(event, printable(task["title"].text()).c_str());
  if (!task.body.empty()) ::icalcomponent_set_description(event, printable(task.body).c_str());
  return zone + into_text(event);
}

}  // namespace karsa
