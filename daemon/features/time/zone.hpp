// Time zones, and times as people write them.
#pragma once

#include <cctz/time_zone.h>
#include <optional>

#include "base/time.hpp"

namespace karsa {

using LocalTime = cctz::civil_second;

class Zone {
 public:
  // An IANA name in any case, or an offset such as +07:00.
  static std::optional<Zone> find(std::string_view name);
  // The same, or an Error that names the fault.
  static Zone named(std::string_view name);
  static Zone at_offset(std::chrono::seconds offset);
  static Zone of_server();

  const std::string& name() const { return name_; }
  bool is_offset() const { return name_.starts_with('+') || name_.starts_with('-'); }
  LocalTime local(Time time) const;
  // A time in a gap moves on by the gap's length; of one that occurs twice, this is the first.
  Time instant(LocalTime time) const;
  // Whether clocks here show this time with this offset, or would have but for a gap.
  bool agrees(LocalTime time, std::chrono::seconds offset) const;
  // RFC 3339, with the offset in force then.
  std::string format(Time time) const;
  std::string day(Time time) const;
  Time start_of_day(Time time, int days_later = 0) const;

 private:
  Zone(std::string name, cctz::time_zone rules) : name_(std::move(name)), rules_(rules) {}

  std::string name_;
  cctz::time_zone rules_;
};

// A `when`, with the zone that it is counted in.
struct Moment {
  Zone zone;
  LocalTime local;
  Time instant;
  bool is_whole_day = false;

  // In the form that is stored.
  std::string text() const;
};

// `named` is the zone given with it, and `usual` that of the person.
Moment read_when(std::string_view when, const std::optional<Zone>& named, const std::optional<Zone>& usual);
// Also takes "mon 09:00", "tomorrow 9am", "17:30" and "in 2h". Returns a `when`.
std::string read_phrase(std::string_view phrase, const Zone& zone, Time now);
// Such as "90s", "15m", "2 hours" or "1d".
std::optional<Duration> read_span(std::string_view text);

std::string to_text(LocalTime time);
LocalTime local_time_from(std::string_view stored);

}  // namespace karsa
