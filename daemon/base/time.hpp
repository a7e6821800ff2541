#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

namespace karsa {

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;
// Tests put their own in its place.
using Clock = std::function<Time()>;

inline Time system_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

// RFC 3339 in UTC, always with milliseconds, so that these sort as text.
std::string to_timestamp(Time time);
std::optional<Time> from_timestamp(std::string_view text);
// As a person would say it: "45 s", "15 min", "3 h", "2 d".
std::string roughly(Duration span);

// The zone that TZ or /etc/localtime names; empty if neither does.
std::string local_zone_name();

}  // namespace karsa
