#include "features/apps/config.hpp"

#include <boost/url/parse.hpp>

#include "api/shape.hpp"
#include "base/error.hpp"
#include "base/network_policy.hpp"
#include "base/text.hpp"
#include "features/connections/urls.hpp"

namespace karsa {
namespace {

constexpr int64_t kUsualStallSeconds = 900;
constexpr int64_t kLongestStallSeconds = 86400;

}  // namespace

AppConfig read_config(const Manifest& manifest, const json::object& configured) {
  std::vector<Field> fields;
  for (const auto& [name, declared] : manifest["config"].object()) {
    const JsonView setting(declared);
    fields.push_back({.name = name,
                      .type = setting["type"] == "integer" || setting["default"].value().is_number()
                                  ? JsonType::integer
                                  : JsonType::string});
    for (const JsonView choice : setting["choices"].items()) fields.back().choices.push_back(choice.text());
  }
  check_members(fields, configured, "setting");
  json::value merged = manifest.config;
  merge_patch(merged.get_object(), configured);
  const JsonView given(merged);
  const auto stall_seconds = given["stall_seconds"].integer(kUsualStallSeconds);
  if (stall_seconds < 1 || stall_seconds > kLongestStallSeconds)
    fail(Reason::invalid, "`stall_seconds` is 1 to {}", kLongestStallSeconds);
  AppConfig config{.model = std::string(trim(given["model"].text())),
                   .base_url = given["base_url"] ? checked_base_url(given["base_url"].text()) : "",
                   .cli = fs::path(trim(given["cli"].text())).lexically_normal(),
                   .command = given["command"].string(),
                   .stall_time = std::chrono::seconds(stall_seconds),
                   .all = given.object()};
  if (given["model"] && config.model.empty()) fail(Reason::invalid, "`model` cannot be empty");
  if (!config.cli.empty() && !config.cli.starts_with("/usr/") && !config.cli.starts_with("/opt/") &&
      !config.cli.starts_with("/bin/")) {
    fail(Reason::invalid, "`cli` must be the full path of a program under /usr or /opt; a sandbox sees no other");
  }
  return config;
}

std::vector<std::string> missing_settings(const Manifest& manifest, const AppConfig& config) {
  std::vector<std::string> missing;
  for (const auto& [name, setting] : manifest["config"].object()) {
    const auto value = JsonView::member(config.all, name);
    if (JsonView(setting)["required"].is_true() && !value.value().is_number() && trim(value.text()).empty())
      missing.emplace_back(name);
  }
  return missing;
}

}  // namespace karsa
