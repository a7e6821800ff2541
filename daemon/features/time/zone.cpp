#include "features/time/zone.hpp"

#include <filesystem>
#include <map>
#include <regex>

#include "api/op.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

using namespace std::chrono_literals;
using std::chrono::seconds;

const std::filesystem::path kZoneFolder = "/usr/share/zoneinfo";
constexpr size_t kLongestWhen = 64;

// Calendars and word processors put other spaces and minus signs into the times that people copy from them.
std::string plain(std::string_view given) {
  std::string text(first_bytes(trim(without_bom(given)), kLongestWhen));
  for (const auto* space : {"\u00a0", "\u202f", "\t"}) text = replace_all(std::move(text), space, " ");
  for (const auto* minus : {"\u2212", "\u2013"}) text = replace_all(std::move(text), minus, "-");
  return std::string(trim(text));
}

int number_in(const std::ssub_match& part) { return to_number<int>(part.str()).value_or(0); }

std::optional<seconds> read_offset(const std::string& text) {
  static const std::regex form(R"(([+-])(\d\d)(?::?([0-5]\d))?)");
  std::smatch parts;
  if (!std::regex_match(text, parts, form) || number_in(parts[2]) > 18) return std::nullopt;
  return (parts[1] == "-" ? -1 : 1) * (number_in(parts[2]) * 1h + number_in(parts[3]) * 1min);
}

// As the zone database spells it. Only its own entries are followed, so no name leads out of it.
std::optional<std::string> spelling_of(std::string_view name) {
  std::filesystem::path found;
  for (const auto part : split(name, '/')) {
    if (part.empty() || part.find_first_of(std::string_view(".\0", 2)) != std::string_view::npos) return std::nullopt;
    std::error_code absent;
    if (std::filesystem::exists(kZoneFolder / found / part, absent)) {
      found /= part;
      continue;
    }
    const auto wanted = to_lower(replace_all(std::string(part), " ", "_"));
    const auto entry =
        std::find_if(std::filesystem::directory_iterator(kZoneFolder / found, absent), {},
                     [&](const auto& one) { return to_lower(one.path().filename().native()) == wanted; });
    if (entry == std::filesystem::directory_iterator()) return std::nullopt;
    found /= entry->path().filename();
  }
  return found;
}

Time in_utc(LocalTime time) { return Time(seconds(time - LocalTime())); }

struct Written {
  LocalTime local;
  bool has_time = false;
  std::optional<seconds> offset;
  Duration fraction{};
};

Written read_written(std::string_view given) {
  static const std::regex form(
      R"((\d{4})-(\d\d?)-(\d\d?)(?:(?:T| +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? *(Z|UTC|[+-].*)?)?)");
  const auto text = to_upper(plain(given));
  const auto refuse = [&](std::string_view fault) {
    fail(Reason::invalid, "`when` '{}' {}", excerpt(given, kLongestWhen), fault);
  };
  std::smatch parts;
  if (!std::regex_match(text, parts, form))
    refuse("is neither a day, as in 2026-10-30, nor a time, as in 2026-10-30T09:00:00+07:00");
  const auto part = [&](size_t at, std::string_view name, int least, int most) {
    const int value = number_in(parts[at]);
    if (value < least || value > most)
      refuse(fmt::format("has the {} {}; it must be {} to {}", name, value, least, most));
    return value;
  };
  const cctz::civil_month month(part(1, "year", 1970, 2500), part(2, "month", 1, 12));
  const int day = part(3, "day", 1, (cctz::civil_day(month + 1) - 1).day());
  Written written{LocalTime(month.year(), month.month(), day, part(4, "hour", 0, 23), part(5, "minute", 0, 59),
                            part(6, "second", 0, 59)),
                  parts[4].matched};
  written.fraction = Duration(to_number<int>((parts[7].str() + "000").substr(0, 3)).value_or(0));
  if (!parts[8].matched) return written;
  written.offset = is_one_of(parts[8].str(), {"Z", "UTC"}) ? 0s : read_offset(parts[8]);
  if (!written.offset) refuse(fmt::format("has the offset {}; write one such as +07:00, or Z", parts[8].str()));
  return written;
}

std::optional<cctz::weekday> read_weekday(std::string_view word) {
  constexpr std::array<std::string_view, 7> kNames{"monday", "tuesday",  "wednesday", "thursday",
                                                   "friday", "saturday", "sunday"};
  const auto* found =
      std::ranges::find_if(kNames, [&](std::string_view name) { return word.size() >= 3 && name.starts_with(word); });
  return found == kNames.end() ? std::nullopt : std::optional(static_cast<cctz::weekday>(found - kNames.begin()));
}

// `parts` are the day, hour, minute and "am" or "pm" of a phrase.
std::optional<seconds> time_of_day(const std::smatch& parts) {
  const int hour = number_in(parts[2]);
  if (parts[4].matched ? hour < 1 || hour > 12 : hour > 23 || !parts[3].matched) return std::nullopt;
  return (parts[4].matched ? hour % 12 + (parts[4] == "pm" ? 12 : 0) : hour) * 1h + number_in(parts[3]) * 1min;
}

}  // namespace

std::optional<Zone> Zone::find(std::string_view name) {
  name = first_bytes(trim(name), kLongestWhen);
  if (name.starts_with('+') || name.starts_with('-')) {
    const auto offset = read_offset(std::string(name));
    return offset ? std::optional(at_offset(*offset)) : std::nullopt;
  }
  // Every model request asks what day it is for its budget.
  thread_local std::optional<Zone> latest;
  if (latest && latest->name() == name) return latest;
  const auto spelt = spelling_of(name);
  cctz::time_zone rules;
  if (!spelt || !cctz::load_time_zone(*spelt, &rules)) return std::nullopt;
  return latest = Zone(*spelt, rules);
}

Zone Zone::named(std::string_view name) {
  auto zone = find(name);
  if (!zone)
    fail(Reason::invalid, "`timezone` '{}' is not known; give an IANA name, such as Europe/Berlin", excerpt(name, 60));
  return std::move(*zone);
}

Zone Zone::at_offset(seconds offset) {
  const auto size = std::chrono::abs(offset);
  return {fmt::format("{}{:02}:{:02}", offset < 0s ? '-' : '+', size / 1h, size % 1h / 1min),
          cctz::fixed_time_zone(offset)};
}

Zone Zone::of_server() { return find(local_zone_name()).value_or(Zone("UTC", cctz::utc_time_zone())); }

LocalTime Zone::local(Time time) const { return cctz::convert(time, rules_); }

Time Zone::instant(LocalTime time) const { return rules_.lookup(time).pre; }

bool Zone::agrees(LocalTime time, seconds offset) const {
  const auto found = rules_.lookup(time);
  return in_utc(time) - offset == found.pre || in_utc(time) - offset == found.post;
}

std::string Zone::format(Time time) const { return cctz::format("%Y-%m-%dT%H:%M:%S%Ez", time, rules_); }

std::string Zone::day(Time time) const { return cctz::format("%Y-%m-%d", time, rules_); }

Time Zone::start_of_day(Time time, int days_later) const { return instant(cctz::civil_day(local(time)) + days_later); }

std::string Moment::text() const {
  if (is_whole_day) return to_text(local).substr(0, 10);
  // Not through the zone, which would move a time that lies in a gap.
  return to_text(local) + Zone::at_offset(std::chrono::ceil<seconds>(in_utc(local) - instant)).name();
}

Moment read_when(std::string_view when, const std::optional<Zone>& named, const std::optional<Zone>& usual) {
  const auto written = read_written(when);
  if (!written.offset) {
    if (written.has_time && !named)
      fail(Reason::invalid, "`when` '{}' has no offset; add one, such as +07:00 or Z, or give `timezone`", trim(when));
    const auto zone = named ? *named : usual ? *usual : Zone::of_server();
    return {zone, written.local, zone.instant(written.local), !written.has_time};
  }
  const auto zone = named                                                    ? *named
                    : usual && usual->agrees(written.local, *written.offset) ? *usual
                                                                             : Zone::at_offset(*written.offset);
  const auto instant = in_utc(written.local) + written.fraction - *written.offset;
  if (!zone.agrees(written.local, *written.offset)) return {zone, zone.local(instant), instant};
  const bool is_in_gap = zone.local(instant) != written.local;
  return {zone, written.local, is_in_gap ? zone.instant(written.local) : instant};
}

std::optional<Duration> read_span(std::string_view text) {
  static const std::regex form(R"((\d{1,6}) *(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?))");
  static const std::map<char, Duration> units{{'s', 1s}, {'m', 1min}, {'h', 1h}, {'d', 24h}, {'w', 7 * 24h}};
  const auto lowered = to_lower(plain(text));
  std::smatch parts;
  if (!std::regex_match(lowered, parts, form)) return std::nullopt;
  return number_in(parts[1]) * units.at(*parts[2].first);
}

std::string read_phrase(std::string_view phrase, const Zone& zone, Time now) {
  static const std::regex form(
      R"((?:(?:next |on )?([a-z]+|\d+-\d+-\d+),?(?: +|$))?(?:(?:at +)?(\d\d?)(?::([0-5]\d))? *(am|pm)?)?)");
  const auto text = to_lower(plain(phrase));
  if (text == "now") return zone.format(now);
  if (const auto span = text.starts_with("in ") ? read_span(text.substr(3)) : std::nullopt)
    return zone.format(now + *span);
  std::smatch parts;
  const bool fits = !text.empty() && std::regex_match(text, parts, form);
  const auto word = fits ? parts[1].str() : "";
  const auto weekday = read_weekday(word);
  const auto clock = !fits ? std::nullopt : parts[2].matched ? time_of_day(parts) : 0s;
  const bool is_dated = text.find('-') == 4;
  if (is_dated && !clock) return read_when(phrase, zone, zone).text();
  if (!clock || !(weekday || is_dated || is_one_of(word, {"", "today", "tomorrow"}))) {
    fail(Reason::invalid,
         "'{}' is not a time; write 2026-10-30, '2026-10-30 09:00', 'mon 09:00', 'tomorrow 9am' or 'in 2h'",
         excerpt(phrase, 60));
  }

  cctz::civil_day day(is_dated ? read_written(word).local : zone.local(now));
  if (word == "tomorrow") ++day;
  if (weekday) day = cctz::next_weekday(text.starts_with("next ") ? day : day - 1, *weekday);
  const auto moment = [&] {
    const auto local = LocalTime(day) + clock->count();
    return Moment{zone, local, zone.instant(local), !parts[2].matched};
  };
  if ((weekday || word.empty()) && moment().instant <= now) day += weekday ? 7 : 1;
  return moment().text();
}

std::string to_text(LocalTime time) {
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", time.year(), time.month(), time.day(), time.hour(),
                     time.minute(), time.second());
}

LocalTime local_time_from(std::string_view stored) { return read_written(stored).local; }

}  // namespace karsa
