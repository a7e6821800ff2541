// RFC 5545's RRULE. libical steps through wall-clock time, and each occurrence is then put into its zone.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "features/time/zone.hpp"

namespace karsa {

class Rule {
 public:
  // Also takes lower case, an RRULE: prefix, and the words hourly, daily, weekdays, weekly, monthly and yearly.
  // Its errors name the faulty part.
  explicit Rule(std::string_view given);
  std::string text() const;
  bool picks_times_of_day() const;

 private:
  friend class Occurrences;
  void read_part(std::string_view name, std::string_view value);
  void check_combination() const;
  void check_month_has_room() const;
  bool allows(std::string_view part, int value) const {
    return !has(part) || lists_.find(part)->second.contains(value);
  }
  bool has(std::string_view part) const { return lists_.contains(part) || (part == "BYDAY" && !days_.empty()); }

  std::string frequency_;
  int interval_ = 1;
  int64_t count_ = 0;
  std::string until_;
  std::string week_start_;
  std::vector<std::string> days_;
  std::map<std::string, std::set<int>, std::less<>> lists_;
};

// How far a series has come.
struct Progress {
  LocalTime last;
  int64_t count = 0;  // 0 before the first
};

class Occurrences {
 public:
  Occurrences(Rule rule, Moment start, Progress from = {});

  // Each is later than the one before. Empty at the end.
  std::optional<Time> next();
  const Progress& progress() const { return progress_; }

 private:
  std::string rule_for_library() const;
  void anchor_at(LocalTime anchor);
  bool allows_time(LocalTime time) const;
  bool allows_day(cctz::civil_day day) const;
  cctz::civil_day leap_to_allowed_day(LocalTime from);
  bool is_past_the_end(LocalTime time) const;
  std::optional<LocalTime> step();

  Rule rule_;
  Moment start_;
  Progress progress_;
  Time last_instant_ = Time::min();
  std::shared_ptr<void> iterator_;
};

}  // namespace karsa
