// karsa app …
#include "base/printable.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"

#include "cli/commands/app_settings.hpp"
#include "cli/commands/wording.hpp"
#include "cli/source_folder.hpp"

namespace karsa::cli {
namespace {

json::value check_app(Invocation& invocation, std::string_view id) {
  return invocation.call("karsa/app/check", {{"id", id}});
}

json::value configure_app(Invocation& invocation, std::string_view id) {
  const auto app = check_app(invocation, id);
  return invocation.call(
      "karsa/app/configure",
      {{"id", id}, {"config", typed_settings(invocation.pairs("--set"), JsonView(app)["settings"])}});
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

std::string pick_secret(Invocation& invocation, std::string_view id, std::string_view variable,
                        std::string_view secret) {
  const auto app = invocation.call("karsa/app/set-key", {{"id", id}, {"env", variable}, {"secret", secret}});
  return JsonView(app)["note"].string();
}

void ask_for_what_is_missing(Invocation& invocation, const std::string& id) {
  if (!invocation.can_ask()) return;
  const auto checked = check_app(invocation, id);
  const JsonView app(checked);
  for (const auto& name : app["missing"]["settings"].strings()) {
    const auto declared = app["settings"][name];
    const auto given =
        ask_line(printable(fmt::format("{}\n{} (Enter to set it later): ", declared["help"].text(), name)))
            .value_or("");
    if (!given.empty())
      invocation.call("karsa/app/configure",
                      {{"id", id}, {"config", typed_settings({{name, given}}, app["settings"])}});
  }
  for (const auto& variable : app["missing"]["keys"].strings()) {
    const auto key = ask_secret(fmt::format("{} for {} (Enter to add it later): ", variable, id));
    if (trim(key).empty()) continue;
    const auto stored = invocation.call_server(
        "karsa/secret/create",
        {{"frontmatter", json::object{{"title", fmt::format("{} for {}", variable, id)}}}, {"value", key}});
    warn(pick_secret(invocation, id, variable, JsonView(stored)["id"].text()));
  }
}

// What keeps the app from working, each with its fix.
std::vector<std::string> faults_of(JsonView app) {
  const auto id = app["id"].text();
  std::vector<std::string> faults;
  for (const auto& name : app["missing"]["settings"].strings())
    faults.push_back(fmt::format("It has no {1} yet:\n  karsa app configure {0} --set {1}=VALUE", id, name));
  for (const auto& variable : app["missing"]["keys"].strings())
    faults.push_back(fmt::format(
        "It has no key yet:\n  karsa secret create --title {0} --value\n  karsa app set-key {0} --env {1} --secret ID",
        id, variable));
  if (!app["enabled"].is_true()) {
    faults.push_back(fmt::format("It is disabled:\n  karsa app enable {}", id));
  } else if (app["cli"] && !app["cli"]["installed"].is_true()) {
    faults.push_back(fmt::format(
        "{} is not on this machine:\n  karsa app {}", app["cli"]["name"].text(),
        app["config"]["cli"] ? fmt::format("configure {} --set cli=PATH", id) : fmt::format("enable {}", id)));
  }
  return faults;
}

std::string listed(JsonView sentences) {
  return lines_of(sentences, [](JsonView sentence) { return "- " + sentence.string(); });
}

json::object files_of(const SourceFolder& source) {
  json::object files{{"manifest.json", as_typed(source.read("manifest.json"))}};
  const auto manifest = parse_json(JsonView(files["manifest.json"]).text(), "manifest.json");
  for (const auto& [name, fn] : JsonView(manifest)["fns"].object()) {
    if (const auto file = fs::path(JsonView(fn)["file"].text()).lexically_normal(); !file.empty())
      files[file.native()] = source.read(file);
  }
  return files;
}

json::value install_named(Invocation& invocation) {
  const auto name = invocation.value("APP");
  json::object params{{"package", name}, {"as", invocation.param("--as")}};
  json::object settings;
  if (!name.starts_with("@karsa/") && name.find_first_of("./:") != std::string::npos) {
    const SourceFolder source(name);
    params["package"] = source.origin();
    params["files"] = files_of(source);
    const auto manifest = parse_json_or_null(JsonView(params["files"])["manifest.json"].text());
    settings = JsonView(manifest)["config"].object();
  }
  const auto packages = invocation.call_server("karsa/package/list");
  for (const JsonView package : packages.as_array()) merge_patch(settings, package["settings"].object());
  params["config"] = typed_settings(invocation.pairs("--set"), json::value(settings));
  return invocation.call("karsa/package/install", params);
}

int install(Invocation& invocation) {
  const auto installed = install_named(invocation);
  const auto id = JsonView(installed)["id"].string();
  const bool is_shipped = check_app(invocation, id).at("origin").is_null();
  if (is_shipped) {
    ask_for_what_is_missing(invocation, id);
    enable_app(invocation, id);
  }
  const auto checked = check_app(invocation, id);
  const JsonView app(checked);
  auto text = fmt::format("Installed {} in {}.", id, invocation.project());
  if (const auto agents = app["harness"]["agents"].items(); is_shipped && !agents.empty()) {
    const JsonView agent = agents.front();
    text += fmt::format(" Try `karsa ask {}\"…\"`.",
                        agent["default_responder"].is_true() ? "" : fmt::format("@{} ", agent["slug"].text()));
  }
  return invocation.report(checked,
                           joined({text, is_shipped ? "" : listed(app["asks"]), joined(faults_of(app), "\n")}, "\n"));
}

int upgrade(Invocation& invocation) {
  const auto app = check_app(invocation, invocation.value("APP"));
  json::object params{{"id", invocation.value("APP")}};
  if (const auto from = invocation.has("--from") ? invocation.value("--from") : JsonView(app)["origin"].string();
      !from.empty()) {
    const SourceFolder source(from);
    params["origin"] = source.origin();
    params["files"] = files_of(source);
  }
  const auto result = invocation.call("karsa/app/upgrade", params);
  const JsonView outcome(result);
  if (!outcome["changed"].is_true()) return invocation.report(result, "It is up to date.");
  const auto asks =
      outcome["new_asks"].items().empty() ? "" : "It asks for more than before:\n" + listed(outcome["new_asks"]);
  return invocation.report(
      result,
      joined({"Upgraded.", asks, joined(faults_of(check_app(invocation, invocation.value("APP"))), "\n")}, "\n"));
}

int search(Invocation& invocation) {
  return print_list(invocation,
                    invocation.call_server("karsa/package/list", {{"query", joined(invocation.values("WORDS"), " ")}}),
                    {"APP", "TAGS", "WHAT IT IS"}, [](JsonView package) -> Row {
                      return {package["id"].string(), joined(package["tags"].strings()), package["summary"].string()};
                    });
}

int list(Invocation& invocation) {
  const json::value apps = invocation.list_all("app");
  if (apps.as_array().empty() && !invocation.has("--json"))
    warn("No app is installed; `karsa app search` lists those that can be.");
  return print_list(invocation, apps, {"APP", "STATE", "MODEL", "WHAT IT IS"}, [&](JsonView one) -> Row {
    const auto checked = check_app(invocation, one["id"].text());
    const JsonView app(checked);
    const auto missing = app["missing"]["settings"].strings();
    const auto state = !app["enabled"].is_true()                 ? "disabled"
                       : !missing.empty()                        ? "no " + missing.front()
                       : !app["missing"]["keys"].items().empty() ? "no key"
                                                                 : "enabled";
    return {app["id"].string(), state, app["config"]["model"].string(), app["summary"].string()};
  });
}

int show_package(Invocation& invocation, JsonView package) {
  if (invocation.printed_json(package.value())) return 0;
  print_fields({{"app", package["id"].string()},
                {"is", package["summary"].string()},
                {"state", "not installed"},
                {"secret", package["connector"]["secret"]["help"].string()},
                {"--set", settings_in_words(package["connector"]["settings"])},
                {"asks", lines_of(package["asks"], text_of)}});
  return 0;
}

int show(Invocation& invocation) {
  const auto name = invocation.value("APP");
  if (invocation.call("karsa/app/list", {{"q", equals("_slug", name)}}).as_array().empty()) {
    const auto packages = invocation.call_server("karsa/package/list");
    for (const JsonView package : packages.as_array()) {
      if (package["id"] == name) return show_package(invocation, package);
    }
  }
  const auto result = check_app(invocation, name);
  if (invocation.printed_json(result)) return 0;
  const JsonView app(result);
  std::vector<std::pair<std::string, std::string>> fields{
      {"app",
       joined({app["id"].string(), app["package"] == app["id"].text() ? "" : "a copy of " + app["package"].string(),
               app["version"].string()})},
      {"is", app["summary"].string()},
      {"from", app["origin"].string()},
      {"state", app["enabled"].is_true() ? "enabled" : "disabled"},
      {"program", app["cli"] ? fmt::format("{}, {}on this machine", app["cli"]["name"].text(),
                                           app["cli"]["installed"].is_true() ? "" : "not ")
                             : ""}};
  for (const auto& [setting, value] : app["config"].object()) fields.emplace_back(setting, text_of(value));
  for (const auto& [variable, secret] : app["keys"].object())
    fields.emplace_back(variable, secret.is_null() ? "not picked" : JsonView(secret).string());
  fields.emplace_back(
      "agents", lines_of(app["harness"]["agents"], [](JsonView agent) {
        return joined({"@" + agent["slug"].string(), agent["key"] ? "with its own key: " + agent["key"].string() : ""});
      }));
  fields.emplace_back("secret", app["connector"]["secret"]["help"].string());
  fields.emplace_back("--set", settings_in_words(app["connector"]["settings"]));
  fields.emplace_back("asks", app["origin"] ? lines_of(app["asks"], text_of) : "");
  print_fields(fields);
  return 0;
}

int check(Invocation& invocation) {
  const auto app = check_app(invocation, invocation.value("APP"));
  const auto faults = faults_of(app);
  invocation.report(
      app, faults.empty() ? "It has all that it needs. `karsa doctor --deep` starts it." : joined(faults, "\n"));
  return faults.empty() ? 0 : 1;
}

int remove(Invocation& invocation) {
  const auto app = check_app(invocation, invocation.value("APP"));
  std::vector<std::string> agents;
  for (const JsonView agent : JsonView(app)["harness"]["agents"].items())
    agents.push_back("@" + agent["slug"].string());
  invocation.confirm(
      fmt::format("Remove {}{}?", JsonView(app)["id"].text(),
                  agents.empty() ? "" : fmt::format(", and delete {} with their notes", joined(agents))));
  return invocation.report(
      invocation.call("karsa/app/remove", {{"id", invocation.value("APP")}, {"with_agents", !agents.empty()}}),
      "Removed.");
}

int configure(Invocation& invocation) {
  if (!invocation.has("--set"))
    throw UsageError("give at least one --set KEY=VALUE; `karsa app show APP` lists the keys");
  return invocation.report(configure_app(invocation, invocation.value("APP")),
                           "Configured. It applies from the next turn.");
}

int enable(Invocation& invocation) {
  const auto app = enable_app(invocation, invocation.value("APP"));
  return invocation.report(
      app, joined({"Enabled.", joined(faults_of(check_app(invocation, invocation.value("APP"))), "\n")}, "\n"));
}

int disable(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/app/disable", {{"id", invocation.value("APP")}}), "Disabled.");
}

int set_key(Invocation& invocation) {
  const auto app = invocation.call("karsa/app/set-key", {{"id", invocation.value("APP")},
                                                         {"env", invocation.value("--env")},
                                                         {"secret", invocation.value("--secret")},
                                                         {"user", invocation.param("--agent")}});
  return invocation.report(app, "Picked. " + JsonView(app)["note"].string());
}

}  // namespace

Commands app_commands() {
  const Argument app{"APP", required, "Its id in the project, such as claude-code"};
  const Argument set{"--set", repeated, "KEY=VALUE, such as model=NAME; an empty value restores the default"};
  return {
      {"app", "Harnesses that agents think through, and other apps"},
      {"app search", "List the apps that Karsa ships", {{"WORDS", words, "Only those that have these words"}}, search},
      {"app install",
       "Install, configure and enable an app. One from a folder or a git URL stays disabled, and shows what it asks "
       "for",
       {{"APP", required, "Such as claude-code; or ./FOLDER, or a git URL with an optional #BRANCH"},
        {"--as", optional, "Another id, for a second copy"},
        set},
       install},
      {"app list", "List the installed apps", {}, list},
      {"app show", "Show an app's CLI, settings, keys and agents", {app}, show},
      {"app check", "Say what an app still needs; 1 if it needs anything", {app}, check},
      {"app upgrade",
       "Read an app again from where it came from",
       {app, {"--from", optional, "Another folder or git URL"}},
       upgrade},
      {"app remove", "Remove an app, with the agents on it", {app}, remove},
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
