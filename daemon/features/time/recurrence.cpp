#include "features/time/recurrence.hpp"

#include <fmt/format.h>
#include <libical/ical.h>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

// Finest first.
constexpr std::array<std::string_view, 7> kFrequencies{"SECONDLY", "MINUTELY", "HOURLY", "DAILY",
                                                       "WEEKLY",   "MONTHLY",  "YEARLY"};
constexpr std::array<std::string_view, 7> kWeekdays{"MO", "TU", "WE", "TH", "FR", "SA", "SU"};
constexpr size_t kMaxRuleBytes = 1000;
// A week of minutes, or 68 years of days. A rule with nothing in that many steps, or days, has ended.
constexpr int kMaxStepsToNext = 25'000;

struct ListPart {
  std::string_view name;
  int least;
  int most;
};
constexpr std::array<ListPart, 7> kListParts{{{"BYSECOND", 0, 59},
                                              {"BYMINUTE", 0, 59},
                                              {"BYHOUR", 0, 23},
                                              {"BYMONTHDAY", -31, 31},
                                              {"BYYEARDAY", -366, 366},
                                              {"BYMONTH", 1, 12},
                                              {"BYSETPOS", -366, 366}}};

ptrdiff_t rank_of(std::string_view frequency) {
  return std::ranges::find(kFrequencies, frequency) - kFrequencies.begin();
}
ptrdiff_t weekday_of(std::string_view name) { return std::ranges::find(kWeekdays, name) - kWeekdays.begin(); }

[[noreturn]] void refuse(std::string_view part, std::string_view fault) {
  fail(Reason::invalid, "`repeat`: {} {}", excerpt(part, 60), fault);
}

int read_number(std::string_view name, std::string_view text, int least, int most) {
  const auto number = to_number<int>(text.substr(text.starts_with('+') ? 1 : 0));
  if (!number || *number < least || *number > most || (*number == 0 && least < 0)) {
    refuse(fmt::format("{}={}", name, text), least < 0
                                                 ? fmt::format("must be 1 to {0}, or -1 to -{0} from the end", most)
                                                 : fmt::format("must be {} to {}", least, most));
  }
  return *number;
}

std::string read_day(std::string_view text) {
  const auto name = last_bytes(text, 2);
  if (weekday_of(name) == std::ssize(kWeekdays))
    refuse(fmt::format("BYDAY={}", text), "is not one of MO, TU, WE, TH, FR, SA, SU");
  const auto ordinal = text.substr(0, text.size() - 2);
  return ordinal.empty() ? std::string(name) : fmt::format("{}{}", read_number("BYDAY", ordinal, -53, 53), name);
}

icaltimetype to_ical(LocalTime time) {
  return {.year = static_cast<int>(time.year()),
          .month = time.month(),
          .day = time.day(),
          .hour = time.hour(),
          .minute = time.minute(),
          .second = time.second()};
}

LocalTime from_ical(const icaltimetype& time) {
  return LocalTime(time.year, time.month, time.day, time.hour, time.minute, time.second);
}

std::string read_until(std::string_view given) {
  auto text = replace_all(std::string(given), " ", "T");
  std::erase_if(text, [](char letter) { return letter == '-' || letter == ':'; });
  if (const auto digits = text.size() - (text.ends_with('Z') ? 1 : 0); digits == 13) text.insert(digits, "00");
  const auto time = ::icaltime_from_string(text.c_str());
  const auto real = to_ical(from_ical(time));
  if (::icaltime_is_null_time(time) != 0 || real.day != time.day || real.month != time.month ||
      real.minute != time.minute) {
    refuse(fmt::format("UNTIL={}", given), "must be a day, as in 20261231, or a time in UTC, as in 20261231T170000Z");
  }
  return text;
}

std::string spelt_out(std::string_view given) {
  if (given.size() > kMaxRuleBytes) fail(Reason::too_large, "`repeat` has at most {} bytes", kMaxRuleBytes);
  auto text = to_upper(trim(without_bom(given)));
  if (text.starts_with("RRULE:")) text.erase(0, text.find(':') + 1);
  if (text == "WEEKDAYS") return "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR";
  return rank_of(text) < std::ssize(kFrequencies) ? "FREQ=" + text : text;
}

}  // namespace

Rule::Rule(std::string_view given) {
  const auto text = spelt_out(given);
  std::set<std::string_view> seen;
  for (const auto part : split(text, ';')) {
    if (trim(part).empty()) continue;
    const auto equals = part.find('=');
    if (equals == std::string_view::npos)
      refuse(part,
             "is not NAME=VALUE; write a rule such as FREQ=WEEKLY;BYDAY=MO, or one of hourly, daily, weekdays, weekly, "
             "monthly, yearly");
    const auto name = trim(part.substr(0, equals));
    if (!seen.insert(name).second) refuse(name, "is given twice");
    read_part(name, trim(part.substr(equals + 1)));
  }
  check_combination();
  check_month_has_room();
}

void Rule::read_part(std::string_view name, std::string_view value) {
  const auto* list = std::ranges::find(kListParts, name, &ListPart::name);
  if (list != kListParts.end()) {
    for (const auto item : split(value, ','))
      lists_[std::string(name)].insert(read_number(name, trim(item), list->least, list->most));
  } else if (name == "FREQ") {
    if (rank_of(value) == std::ssize(kFrequencies))
      refuse(fmt::format("FREQ={}", value), fmt::format("is not one of {}", fmt::join(kFrequencies, ", ")));
    frequency_ = value;
  } else if (name == "INTERVAL") {
    interval_ = read_number(name, value, 1, 1000);
  } else if (name == "COUNT") {
    count_ = read_number(name, value, 1, 1'000'000);
  } else if (name == "UNTIL") {
    until_ = read_until(value);
  } else if (name == "BYDAY") {
    for (const auto item : split(value, ',')) {
      if (auto day = read_day(trim(item)); !std::ranges::contains(days_, day)) days_.push_back(std::move(day));
    }
  } else if (name == "WKST") {
    if (weekday_of(value) == std::ssize(kWeekdays))
      refuse(fmt::format("WKST={}", value), "is not a weekday, such as MO");
    week_start_ = value;
  } else {
    refuse(name,
           "is not supported; the parts are FREQ, INTERVAL, COUNT, UNTIL, WKST, BYDAY, BYMONTHDAY, BYYEARDAY, BYMONTH, "
           "BYSETPOS, BYHOUR, BYMINUTE and BYSECOND");
  }
}

void Rule::check_combination() const {
  if (frequency_.empty()) refuse("FREQ", "is missing; write a rule such as FREQ=DAILY");
  if (count_ > 0 && !until_.empty()) refuse("COUNT", "and UNTIL cannot both be given");
  const auto needs = [&](std::string_view part, std::string_view finest) {
    if (has(part) && rank_of(frequency_) < rank_of(finest))
      refuse(part, fmt::format("does not go with FREQ={}", frequency_));
  };
  for (const auto* part : {"BYDAY", "BYHOUR", "BYMINUTE", "BYSECOND"}) needs(part, "MINUTELY");
  for (const auto* part : {"BYMONTH", "BYMONTHDAY"}) needs(part, "DAILY");
  needs("BYSETPOS", "MONTHLY");
  needs("BYYEARDAY", "YEARLY");
  if (frequency_ == "WEEKLY") needs("BYMONTHDAY", "MONTHLY");
  if (std::ranges::any_of(days_, [](const std::string& day) { return day.size() > 2; })) needs("BYDAY", "MONTHLY");
  if (has("BYYEARDAY") && (has("BYMONTH") || has("BYMONTHDAY") || has("BYDAY")))
    refuse("BYYEARDAY", "does not go with another part that picks days");
  // libical would count positions in days, and not in times as the standard does.
  for (const auto* part : {"BYHOUR", "BYMINUTE", "BYSECOND"}) {
    if (has("BYSETPOS") && has(part) && lists_.find(part)->second.size() > 1)
      refuse("BYSETPOS", fmt::format("does not go with several values of {}", part));
  }
}

// libical would search 18,000 years for these.
void Rule::check_month_has_room() const {
  if (frequency_ != "MONTHLY" && !has("BYMONTH")) return;
  constexpr int kMostOfAWeekday = 5;
  for (const auto& day : days_) {
    if (std::abs(to_number<int>(day.substr(0, day.size() - 2)).value_or(0)) > kMostOfAWeekday)
      refuse("BYDAY=" + day, "is in no month");
  }
  const auto smallest = [&](std::string_view part) {
    return std::abs(std::ranges::min(lists_.find(part)->second, {}, [](int value) { return std::abs(value); }));
  };
  if (frequency_ == "MONTHLY" && has("BYSETPOS") && has("BYDAY") &&
      smallest("BYSETPOS") > kMostOfAWeekday * std::ssize(days_))
    refuse("BYSETPOS", "is beyond the days that BYDAY picks in a month");
  const auto is_long_enough = [&](int month) {
    constexpr int kLeapYear = 2028;
    return cctz::civil_day(kLeapYear, month, smallest("BYMONTHDAY")).month() == month;
  };
  if (has("BYMONTH") && has("BYMONTHDAY") && std::ranges::none_of(lists_.find("BYMONTH")->second, is_long_enough))
    refuse("BYMONTHDAY", "is in none of the months of BYMONTH");
}

std::string Rule::text() const {
  auto text = "FREQ=" + frequency_;
  if (interval_ > 1) text += fmt::format(";INTERVAL={}", interval_);
  if (!days_.empty()) text += fmt::format(";BYDAY={}", fmt::join(days_, ","));
  for (const auto& [name, values] : lists_) text += fmt::format(";{}={}", name, fmt::join(values, ","));
  if (!week_start_.empty()) text += ";WKST=" + week_start_;
  if (count_ > 0) text += fmt::format(";COUNT={}", count_);
  return until_.empty() ? text : text + ";UNTIL=" + until_;
}

bool Rule::picks_times_of_day() const {
  return rank_of(frequency_) < rank_of("DAILY") || has("BYHOUR") || has("BYMINUTE") || has("BYSECOND");
}

Occurrences::Occurrences(Rule rule, Moment start, Progress from)
    : rule_(std::move(rule)), start_(std::move(start)), progress_(from) {
  if (from.count > 0) last_instant_ = start_.zone.instant(from.last);
  // Any occurrence anchors the rule as well as the first does, so a long series is not walked again.
  anchor_at(from.count > 0 ? from.last : start_.local);
}

void Occurrences::anchor_at(LocalTime anchor) {
  iterator_ = nullptr;
  auto* iterator =
      ::icalrecur_iterator_new(::icalrecurrencetype_from_string(rule_for_library().c_str()), to_ical(anchor));
  if (iterator != nullptr) iterator_.reset(iterator, ::icalrecur_iterator_free);
}

// libical 3.0 gets several of the parts that merely narrow a rule wrong, as it does Sundays in every other week, and
// it would search for centuries for what never comes. So up to WEEKLY it only steps, and `allows_day` and `allows_time`
// narrow.
std::string Occurrences::rule_for_library() const {
  auto plain = rule_;
  plain.count_ = 0;
  plain.until_.clear();
  const auto rank = rank_of(rule_.frequency_);
  if (rule_.frequency_ == "YEARLY" && rule_.has("BYMONTHDAY"))
    plain.lists_.emplace("BYMONTH", std::set{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
  if (rank > rank_of("WEEKLY")) return plain.text();
  if (rule_.frequency_ == "WEEKLY") {
    plain.frequency_ = "DAILY";
    plain.interval_ = 1;
  }
  plain.days_.clear();
  std::erase_if(plain.lists_, [&](const auto& part) {
    return part.first.starts_with("BYMONTH") || (part.first == "BYHOUR" && rank <= rank_of("HOURLY")) ||
           (part.first == "BYMINUTE" && rank <= rank_of("MINUTELY"));
  });
  return plain.text();
}

bool Occurrences::allows_time(LocalTime time) const {
  return rule_.allows("BYHOUR", time.hour()) && rule_.allows("BYMINUTE", time.minute());
}

bool Occurrences::allows_day(cctz::civil_day day) const {
  if (rank_of(rule_.frequency_) > rank_of("WEEKLY")) return true;
  const auto from_the_end = static_cast<int>(day - cctz::civil_day(cctz::civil_month(day) + 1));
  const auto weekday = cctz::get_weekday(day);
  if (!rule_.allows("BYMONTH", day.month()) ||
      (!rule_.allows("BYMONTHDAY", day.day()) && !rule_.allows("BYMONTHDAY", from_the_end)))
    return false;
  if (rule_.has("BYDAY") && !std::ranges::contains(rule_.days_, kWeekdays.at(static_cast<size_t>(weekday))))
    return false;
  if (rule_.frequency_ != "WEEKLY") return true;
  const cctz::civil_day first(start_.local);
  const auto week_start = static_cast<cctz::weekday>(rule_.week_start_.empty() ? 0 : weekday_of(rule_.week_start_));
  const auto weeks = (day - cctz::prev_weekday(first + 1, week_start)) / 7;
  return weeks % rule_.interval_ == 0 && (rule_.has("BYDAY") || weekday == cctz::get_weekday(first));
}

// A rule with many times a day would use up its steps on the days that it leaves out.
cctz::civil_day Occurrences::leap_to_allowed_day(LocalTime from) {
  cctz::civil_day day(from);
  while (!allows_day(day) && day - cctz::civil_day(from) < kMaxStepsToNext) ++day;
  constexpr std::array<int64_t, 4> kSeconds{1, 60, 3600, 86'400};
  const auto period = rule_.frequency_ == "WEEKLY"
                          ? kSeconds.back()
                          : rule_.interval_ * kSeconds.at(static_cast<size_t>(rank_of(rule_.frequency_)));
  const auto periods = (LocalTime(day) - from - 1) / period;
  if (periods > 0) anchor_at(from + periods * period);
  return day;
}

bool Occurrences::is_past_the_end(LocalTime time) const {
  constexpr int kLastYear = 2500;
  if (time.year() > kLastYear) return true;
  if (rule_.until_.empty()) return false;
  const auto until = ::icaltime_from_string(rule_.until_.c_str());
  if (until.is_date != 0) return cctz::civil_day(time) > cctz::civil_day(from_ical(until));
  return rule_.until_.ends_with('Z') ? start_.zone.instant(time) > Zone::at_offset({}).instant(from_ical(until))
                                     : time > from_ical(until);
}

std::optional<LocalTime> Occurrences::step() {
  if (rule_.count_ > 0 && progress_.count >= rule_.count_) return std::nullopt;
  auto leapt_to = LocalTime::min();
  for (int steps = 0; iterator_ && steps < kMaxStepsToNext; ++steps) {
    const auto stepped = ::icalrecur_iterator_next(static_cast<icalrecur_iterator*>(iterator_.get()));
    const auto time = from_ical(stepped);
    if (::icaltime_is_null_time(stepped) != 0 || is_past_the_end(time)) break;
    if (time < leapt_to || (progress_.count > 0 ? time <= progress_.last : time < start_.local)) continue;
    if (allows_day(cctz::civil_day(time))) {
      if (allows_time(time)) return time;
    } else if (rule_.picks_times_of_day()) {
      leapt_to = leap_to_allowed_day(time);
    }
  }
  iterator_ = nullptr;
  return std::nullopt;
}

std::optional<Time> Occurrences::next() {
  while (const auto time = step()) {
    progress_ = {*time, progress_.count + 1};
    // A time that a gap has moved can meet a later one of the same rule, and then the two are one.
    if (const auto instant = start_.zone.instant(*time); instant > last_instant_) return last_instant_ = instant;
  }
  return std::nullopt;
}

}  // namespace karsa
