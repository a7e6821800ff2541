#include "features/apps/config.hpp"

#include <boost/url/parse.hpp>

#include "api/shape.hpp"
#include "base/error.hpp"
#include "base/network_policy.hpp"
#include "base/text.hpp"
#include "features/connections/urls.hpp"

namespace karsa {
namespace {

constexpr int64_t kLongestStallSeconds = 86400;

}  // namespace

AppConfig read_config(const Manifest& manifest, const json::object& configured) {
  std::vector<Field> fields;
  for (const auto& [name, preset] : manifest.config) {
    fields.push_back({.name = name, .type = preset.is_number() ? JsonType::integer : JsonType::string});
  }
  check_members(fields, configured, "setting");
  json::value merged = manifest.config;
  merge_patch(merged.get_object(), configured);
  const JsonView given(merged);
  const auto stall_seconds = given["stall_seconds"].integer();
  if (stall_seconds < 1 || stall_seconds > kLongestStallSeconds)
    fail(Reason::invalid, "`stall_seconds` is 1 to {}", kLongestStallSeconds);
  AppConfig config{.model = std::string(trim(given["model"].text())),
                   .base_url = given["base_url"] ? checked_base_url(given["base_url"].text()) : "",
                   .cli = fs::path(trim(given["cli"].text())).lexically_normal(),
                   .command = given["command"].string(),
                   .stall_time = std::chrono::seconds(stall_seconds)};
  if (given["model"] && config.model.empty()) fail(Reason::invalid, "`model` cannot be empty");
  if (!config.cli.empty() && !config.cli.starts_with("/usr/") && !config.cli.starts_with("/opt/") &&
      !config.cli.starts_with("/bin/")) {
    fail(Reason::invalid, "`cli` must be the full path of a program under /usr or /opt; a sandbox sees no other");
  }
  return config;
}

}  // namespace karsa
