#include "features/apps/config.hpp"

#include <boost/url/parse.hpp>

#include "api/shape.hpp"
#include "base/error.hpp"
#include "base/network_policy.hpp"
#include "base/text.hpp"
#include "features/apps/model_names.hpp"
#include "features/apps/opencode_config.hpp"
#include "features/connections/urls.hpp"

namespace karsa {
namespace {

constexpr int64_t kUsualStallSeconds = 900;
constexpr int64_t kLongestStallSeconds = 86400;

Field texts(std::string_view name) { return {.name = name, .type = JsonType::array, .inner = {{}}}; }

void check_acp(JsonView acp) {
  check_members({texts("args"),
                 {.name = "env", .type = JsonType::object},
                 {.name = "files", .type = JsonType::object},
                 {.name = "instructions"}},
                acp.object(), "field of `acp`");
  for (const auto& [name, value] : acp["env"].object()) {
    if (name.empty() || name.contains('=') || !value.is_string())
      fail(Reason::invalid, "`acp.env` has variables' names, each with a text");
  }
  for (const auto& [name, content] : acp["files"].object()) {
    if (!is_plain_model_name(name) || name.contains('/') || is_one_of(name, {".", "instructions.md"}))
      fail(Reason::invalid, "'{}' cannot name one of `acp.files`; use a name such as settings.json", excerpt(name, 60));
  }
}

void check_login(JsonView login) {
  check_members({{.name = "command", .required = true}, {.name = "base_url"}, texts("hosts"), texts("refresh_hosts")},
                login.object(), "field of `login`");
  for (const auto* list : {"hosts", "refresh_hosts"}) {
    for (const auto& host : login[list].strings()) parse_destination(host);
  }
}

void read_provider(const Manifest& manifest, const json::object& configured, AppConfig& config) {
  const auto setting = [&](std::string_view name) { return JsonView::member(config.all, name).text(); };
  config.dialect = enum_named<Provider>(setting("dialect")).value_or(manifest.provider.value_or(Provider::openai));
  config.auth = enum_named<Auth>(setting("auth")).value_or(Auth::key);
  if (std::ranges::count(config.model, '*') > 1)
    fail(Reason::invalid, "a pattern in `model` has one *, where the version goes");
  if (config.auth == Auth::login) {
    const auto login = manifest["login"];
    if (!login) fail(Reason::invalid, "{} has no login; `auth` can be key or none", manifest.id);
    if (is_model_pattern(config.model))
      fail(Reason::invalid, "Karsa cannot list the models of a login; name `model` in full");
    if (login["base_url"] && !JsonView::member(configured, "base_url")) {
      config.base_url = checked_base_url(login["base_url"].text());
      config.all["base_url"] = config.base_url;
    }
  }
  // Providers give one address for both dialects, and this one's routes bring their own /v1.
  if (config.dialect == Provider::anthropic && config.base_url.ends_with("/v1"))
    config.base_url.resize(config.base_url.rfind('/'));
}

}  // namespace

void check_settings(JsonView declared, const json::object& given) {
  std::vector<Field> fields;
  for (const auto& [name, one] : declared.object()) {
    const JsonView setting(one);
    fields.push_back({.name = name,
                      .type = setting["type"] == "integer" || setting["default"].value().is_number()
                                  ? JsonType::integer
                                  : JsonType::string});
    for (const JsonView choice : setting["choices"].items()) fields.back().choices.push_back(choice.text());
  }
  check_members(fields, given, "setting");
}

AppConfig read_config(const Manifest& manifest, const json::object& configured) {
  check_settings(manifest["config"], configured);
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
  if (manifest.provider) read_provider(manifest, configured, config);
  if (manifest.harness == Harness::opencode) read_opencode_config(given["config"].text());
  if (manifest["acp"]) check_acp(manifest["acp"]);
  if (manifest["login"]) check_login(manifest["login"]);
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
