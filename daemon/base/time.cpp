#include "base/time.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstdlib>
#include <ctime>
#include <filesystem>

namespace karsa {

using namespace std::chrono_literals;

std::string to_timestamp(Time time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()}, clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

std::optional<Time> from_timestamp(std::string_view text) {
  const std::string terminated(text);
  std::tm parts{};
  const char* rest = ::strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S.", &parts);
  if (rest == nullptr) return std::nullopt;
  int milliseconds = 0;
  std::from_chars(rest, terminated.data() + terminated.size(), milliseconds);
  return Time(std::chrono::seconds(::timegm(&parts)) + Duration(milliseconds));
}

std::string roughly(Duration span) {
  if (span < 1s) return fmt::format("{} ms", span.count());
  if (span < 2min) return fmt::format("{} s", span / 1s);
  if (span < 2h) return fmt::format("{} min", span / 1min);
  if (span < 48h) return fmt::format("{} h", span / 1h);
  return fmt::format("{} d", span / 24h);
}

std::string local_zone_name() {
  const char* variable = std::getenv("TZ");
  std::error_code no_link;
  auto name =
      variable != nullptr ? std::string(variable) : std::filesystem::read_symlink("/etc/localtime", no_link).string();
  if (name.starts_with(':')) name.erase(0, 1);
  constexpr std::string_view kFolder = "zoneinfo/";
  const auto folder = name.find(kFolder);
  return folder == std::string::npos ? name : name.substr(folder + kFolder.size());
}

}  // namespace karsa
