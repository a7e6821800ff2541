// karsa app …
#include "cli/commands/commands.hpp"

namespace karsa::cli {
namespace {

json::value check_app(Invocation& invocation, std::string_view id) {
  return invocation.call("karsa/app/check", {{"id", id}});
}

// A setting is a number where its default is one. An empty value restores the default.
json::object read_settings(const Invocation& invocation, JsonView defaults) {
  auto config = invocation.pairs("--set");
  for (auto& [key, value] : config) {
    const auto number = to_number<int64_t>(trim(JsonView(value).text()));
    if (number && defaults[key].value().is_number()) value = *number;
  }
  return config;
}

json::value configure_app(Invocation& invocation, std::string_view id) {
  const auto app = check_app(invocation, id);
  return invocation.call("karsa/app/configure",
                         {{"id", id}, {"config", read_settings(invocation, JsonView(app)["config"])}});
}

// The first time, this downloads the CLI, whose progress comes as events.
json::value enable_app(Invocation& invocation, std::string_view id) {
  EventFeed feed(invocation.endpoint(), invocation.project());
  HttpClient http(invocation.endpoint());
  http.send("POST", invocation.endpoint().base(invocation.project()) + "/rpc",
            rpc_body("karsa/app/enable", {{"id", id}}));
  ProgressLine progress;
  for (;;) {
    const auto readable = feed.wait(http.fd());
    if (readable.other) return result_of(http.receive());
    if (!readable.events) continue;
    for (const JsonView event : feed.read()) {
      if (event["type"] != "karsa/app/progress") continue;
      const auto megabytes = event["payload"]["bytes"].integer() / 1'000'000;
      if (is_terminal(stderr) || megabytes % 50 < 5)
        progress.show(fmt::format("Installing {}: {} MB", event["payload"]["package"].text(), megabytes));
    }
  }
}

// Returns the variable if the app is still without a key.
std::optional<std::string> ask_for_key(Invocation& invocation, const std::string& id) {
  const auto app = check_app(invocation, id);
  for (const auto& [name, secret] : JsonView(app)["keys"].object()) {
    if (!secret.is_null()) continue;
    const std::string variable(name);
    const auto key =
        invocation.can_ask() ? ask_secret(fmt::format("{} for {} (Enter to add it later): ", variable, id)) : "";
    if (trim(key).empty()) return variable;
    const auto stored = invocation.call_server(
        "karsa/secret/create",
        {{"frontmatter", json::object{{"title", fmt::format("{} for {}", variable, id)}}}, {"value", key}});
    invocation.call("karsa/app/set-key", {{"id", id}, {"env", variable}, {"secret", stored.at("id")}});
  }
  return std::nullopt;
}

int install(Invocation& invocation) {
  const auto packages = invocation.call_server("karsa/package/list");
  const auto name = invocation.value("APP");
  const auto* package = std::ranges::find_if(
      packages.as_array(), [&](JsonView one) { return name.substr(name.rfind('/') + 1) == one["id"].text(); });
  const auto config =
      read_settings(invocation, package == packages.as_array().end() ? JsonView() : JsonView(*package)["config"]);
  const auto installed = invocation.call("karsa/package/install",
                                         {{"package", name}, {"as", invocation.param("--as")}, {"config", config}});
  const auto id = JsonView(installed)["id"].string();
  const auto missing_key = ask_for_key(invocation, id);
  enable_app(invocation, id);
  const auto app = check_app(invocation, id);
  auto text = fmt::format("Installed {} in {}.", id, invocation.project());
  if (const auto agents = JsonView(app)["harness"]["agents"].items(); !agents.empty()) {
    const JsonView agent = agents.front();
    text += fmt::format(" Try `karsa ask {}\"…\"`.",
                        agent["default_responder"].is_true() ? "" : fmt::format("@{} ", agent["slug"].text()));
  }
  if (const auto settings = JsonView(app)["config"]; settings.object().contains("command") && !settings["command"]) {
    text += fmt::format("\nIt has no command yet:\n  karsa app configure {} --set command=LINE", id);
  }
  if (missing_key) {
    text += fmt::format(
        "\nIt has no key yet:\n  karsa secret create --title {0} --value\n  karsa app set-key {0} --env {1} --secret "
        "ID",
        id, *missing_key);
  }
  return invocation.report(app, text);
}

int list(Invocation& invocation) {
  const auto apps = invocation.list_all("app");
  if (invocation.printed_json(apps)) return 0;
  const auto packages = invocation.call_server("karsa/package/list");
  std::vector<Row> rows;
  for (const JsonView package : packages.as_array()) {
    const auto before = rows.size();
    for (const JsonView app : apps) {
      const auto fields = app["frontmatter"];
      if (fields["package"] != package["id"].text()) continue;
      const bool lacks_key = !package["key"].text().empty() && fields["keys"].object().empty();
      rows.push_back({fields["_slug"].string(),
                      !fields["enabled"].is_true() ? "disabled"
                      : lacks_key                  ? "no key"
                                                   : "enabled",
                      package["summary"].string()});
    }
    if (rows.size() == before) rows.push_back({package["id"].string(), "not installed", package["summary"].string()});
  }
  print_table({"APP", "STATE", "WHAT IT IS"}, rows);
  return 0;
}

int show(Invocation& invocation) {
  const auto result = check_app(invocation, invocation.value("APP"));
  if (invocation.printed_json(result)) return 0;
  const JsonView app(result);
  std::vector<std::pair<std::string, std::string>> fields{{"app", app["id"].string()},
                                                          {"state", app["enabled"].is_true() ? "enabled" : "disabled"}};
  for (const auto& [name, value] : app["config"].object())
    fields.emplace_back(name, value.is_number() ? json::serialize(value) : JsonView(value).string());
  for (const auto& [name, secret] : app["keys"].object())
    fields.emplace_back(name, secret.is_null() ? "not picked" : JsonView(secret).string());
  std::string agents;
  for (const JsonView agent : app["harness"]["agents"].items()) agents += fmt::format("@{} ", agent["slug"].text());
  fields.emplace_back("agents", trim(agents));
  print_fields(fields);
  return 0;
}

int configure(Invocation& invocation) {
  if (!invocation.has("--set"))
    throw UsageError("give at least one --set KEY=VALUE; `karsa app show APP` lists the keys");
  return invocation.report(configure_app(invocation, invocation.value("APP")),
                           "Configured. It applies from the next turn.");
}

int enable(Invocation& invocation) {
  return invocation.report(enable_app(invocation, invocation.value("APP")), "Enabled.");
}

int disable(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/app/disable", {{"id", invocation.value("APP")}}), "Disabled.");
}

int set_key(Invocation& invocation) {
  const auto app = invocation.call("karsa/app/set-key", {{"id", invocation.value("APP")},
                                                         {"env", invocation.value("--env")},
                                                         {"secret", invocation.value("--secret")},
                                                         {"user", invocation.param("--agent")}});
  return invocation.report(app, "Picked. The model proxy adds the key to requests; it never enters a sandbox.");
}

}  // namespace

Commands app_commands() {
  const Argument app{"APP", required, "Such as claude-code, codex, opencode, shell or command"};
  const Argument set{"--set", repeated, "KEY=VALUE, such as model=NAME; an empty value restores the default"};
  return {{"app", "The harnesses that agents think through"},
          {"app install",
           "Install, configure and enable an app, with a starter agent",
           {app, {"--as", optional, "Another id, for a second copy"}, set},
           install},
          {"app list", "List the apps; with --json, the installed ones", {}, list},
          {"app show", "Show an app's settings, key and agents", {app}, show},
          {"app configure", "Change an app's settings", {app, set}, configure},
          {"app enable", "Let an app's agents take turns", {app}, enable},
          {"app disable", "Stop an app's agents from taking turns", {app}, disable},
          {"app set-key",
           "Pick the secret that an app uses as its key",
           {app,
            {"--env", required, "The variable that the app asks for"},
            {"--secret", required, "The secret's id"},
            {"--agent", optional, "For this agent alone"}},
           set_key}};
}

}  // namespace karsa::cli
