#include "base/settings.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/network_policy.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

uint32_t whole_number(std::string_view name, std::string_view value) {
  const auto number = to_number<uint32_t>(value);
  if (!number) fail(Reason::invalid, "{} must be a whole number, not '{}'", name, value);
  return *number;
}

Duration days(std::string_view name, std::string_view value) {
  const auto count = whole_number(name, value);
  if (count == 0) fail(Reason::invalid, "{} must be at least 1", name);
  return std::chrono::days(count);
}

void apply(Settings& settings, std::string_view name, std::string_view value) {
  if (name == "idle_seconds") {
    settings.idle_time = std::chrono::seconds(whole_number(name, value));
  } else if (name == "max_live_harnesses") {
    settings.max_live_harnesses = whole_number(name, value);
    if (settings.max_live_harnesses == 0)
      fail(Reason::invalid, "{} must be at least 1; `karsa pause` stops all work", name);
  } else if (name == "drain_seconds") {
    settings.drain_time = std::chrono::seconds(whole_number(name, value));
    if (settings.drain_time > std::chrono::seconds(60)) fail(Reason::invalid, "{} is at most 60", name);
  } else if (name == "min_free_memory_mb") {
    settings.min_free_memory_mb = whole_number(name, value);
  } else if (name == "npm_registry") {
    settings.npm_registry = value;
  } else if (name == "ca_file") {
    settings.ca_file = value;
  } else if (name == "ingress_listen") {
    if (parse_destination(value).port == 0)
      fail(Reason::invalid, "{} is an address and a port, such as 127.0.0.1:7480", name);
    settings.ingress_listen = value;
  } else if (name == "public_url") {
    if (!value.starts_with("https://") && !value.starts_with("http://"))
      fail(Reason::invalid, "{} starts with https:// or http://", name);
    settings.public_url = value.substr(0, value.find_last_not_of('/') + 1);
  } else if (name == "keep_events_days") {
    settings.keep_events = days(name, value);
  } else if (name == "keep_transcripts_days") {
    settings.keep_transcripts = days(name, value);
  } else if (name == "keep_runs_days") {
    settings.keep_runs = days(name, value);
  } else if (name == "max_events_mb") {
    settings.max_events_mb = whole_number(name, value);
  } else if (name == "max_transcripts_mb") {
    settings.max_transcripts_mb = whole_number(name, value);
  } else {
    fail(Reason::invalid, "there is no setting '{}'", name);
  }
}

// Without quotes, and without a comment at the end of the line.
std::string_view bare_value(std::string_view value) {
  value = trim(value.substr(0, std::min(value.find(" #"), value.find("\t#"))));
  const bool quoted =
      value.size() >= 2 && value.front() == value.back() && std::string_view("\"'").contains(value.substr(0, 1));
  return quoted ? value.substr(1, value.size() - 2) : value;
}

}  // namespace

uint32_t machine_memory_mb() {
  return static_cast<uint32_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE) / (1024 * 1024L));
}

Settings parse_settings(std::string_view text) {
  Settings settings;
  size_t number = 0;
  for (auto line : split(without_bom(text), '\n')) {
    ++number;
    line = trim(line);
    if (line.empty() || line.starts_with('#')) continue;
    try {
      const auto equals = line.find('=');
      if (equals == std::string_view::npos) fail(Reason::invalid, "expected NAME = VALUE, in UTF-8");
      apply(settings, to_lower(trim(line.substr(0, equals))), bare_value(line.substr(equals + 1)));
    } catch (const Error& error) {
      fail(Reason::invalid, "karsa.conf, line {}: {}", number, error.what());
    }
  }
  return settings;
}

Settings load_settings(const fs::path& file) { return fs::exists(file) ? parse_settings(read_file(file)) : Settings{}; }

}  // namespace karsa
