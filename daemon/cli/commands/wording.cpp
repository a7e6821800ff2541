#include "cli/commands/wording.hpp"

#include <fmt/format.h>

#include <array>

#include "base/printable.hpp"
#include "base/time.hpp"

namespace karsa::cli {
namespace {

constexpr size_t kDayLength = std::string_view("2026-10-30").size();

Time midnight_of(std::string_view day) {
  return from_timestamp(fmt::format("{}T00:00:00.000Z", day.substr(0, kDayLength))).value_or(Time());
}

}  // namespace

std::string text_of(JsonView value) {
  return !value || value.value().is_string() ? value.string() : json::serialize(value.value());
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const auto& part : parts) {
    if (!part.empty()) text.append(text.empty() ? "" : separator).append(part);
  }
  return text;
}

std::string lines_of(JsonView items, const std::function<std::string(JsonView)>& line_of) {
  std::vector<std::string> lines;
  for (const JsonView item : items.items()) lines.push_back(one_line(line_of(item), SIZE_MAX));
  return joined(lines, "\n");
}

std::string pairs_of(JsonView object) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : object.object())
    pairs.push_back(fmt::format("{}={}", std::string_view(name), text_of(value)));
  return joined(pairs);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string dollars(double amount) {
  if (amount > 0 && amount < 0.0001) return "<$0.0001";
  const auto exact = fmt::format("${:.4f}", amount);
  return amount >= 1 || exact.ends_with("00") ? fmt::format("${:.2f}", amount) : exact;
}

std::string duration_of(JsonView run) {
  const auto started = from_timestamp(run["_created_at"].text());
  return started ? roughly(from_timestamp(run["ended_at"].text()).value_or(system_time()) - *started) : "";
}

int64_t total_tokens(JsonView usage) {
  int64_t total = 0;
  for (const auto& count : usage["tokens"].object()) total += JsonView(count.value()).integer();
  return total;
}

std::string cost_of(JsonView usage) {
  if (!usage["cost_usd"]) return total_tokens(usage) == 0 ? "" : "unknown";
  return dollars(usage["cost_usd"].number()) + (usage["unpriced_tokens"].integer() > 0 ? " + unknown" : "");
}

size_t weekday_of(std::string_view day) {
  return std::chrono::weekday(std::chrono::floor<std::chrono::days>(midnight_of(day))).iso_encoding() - 1;
}

std::string_view weekday_name(size_t weekday) {
  constexpr std::array kNames{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};
  return kNames.at(weekday);
}

std::string day_after(std::string_view day, int64_t days) {
  return to_timestamp(midnight_of(day) + std::chrono::days(days)).substr(0, kDayLength);
}

std::string clock_of(JsonView entry) {
  const auto at = entry["at"].string();
  return entry["whole_day"].is_true() || at.size() <= kDayLength ? "" : at.substr(kDayLength + 1, 5);
}

}  // namespace karsa::cli
