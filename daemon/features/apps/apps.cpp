#include "features/apps/apps.hpp"

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/agents/rights.hpp"
#include "features/apps/config.hpp"
#include "features/collections/defaults.hpp"
#include "features/runs/queue.hpp"
#include "features/secrets/secrets.hpp"

namespace karsa {
namespace {

// In `keys`, the pick for every agent that has none of its own.
constexpr std::string_view kEveryAgent = "*";

const Collection& apps() {
  static const Collection collection{
      .name = "app",
      .id_prefix = "app",
      .help =
          "A harness installed in a project. It is changed through the ops on apps, which take its `_slug` as `id`.",
      .fields = {
          {.name = "_slug", .help = "The app's id in this project.", .stamped = true},
          {.name = "package", .help = "What it was installed from.", .stamped = true},
          {.name = "harness", .help = "The driver that runs it.", .stamped = true},
          {.name = "wake", .help = "The id of its runner.", .stamped = true},
          {.name = "enabled", .type = JsonType::boolean, .help = "Whether its agents take turns.", .stamped = true},
          {.name = "config",
           .type = JsonType::object,
           .help = "The settings that differ from the defaults.",
           .stamped = true},
          {.name = "keys",
           .type = JsonType::object,
           .help = "The picked secrets, by agent id or `*`.",
           .stamped = true}}};
  return collection;
}

const Manifest& manifest_of(const Call& call, const Document& app) {
  return call.services.catalog.manifest(app["package"].text());
}

json::value save(Call& call, Document& app) {
  save_document(call.tx, app);
  return to_json(app);
}

void keep_picks(Document& app, const std::function<bool(std::string_view agent, std::string_view secret)>& keep) {
  json::object kept;
  for (const auto& [agent, secret] : app["keys"].object()) {
    if (keep(agent, secret.as_string())) kept[agent] = secret;
  }
  app.frontmatter["keys"] = std::move(kept);
}

void keep_callers_picks(const Call& call, Document& app) {
  keep_picks(app, [&](auto, auto secret) { return can_use_secret(call, secret); });
}

void drop_picks(Transaction& tx, const Condition& which_apps, std::string_view agent_or_secret) {
  for (auto& app : list_documents(tx.db, {which_apps})) {
    const auto before = app["keys"].object().size();
    keep_picks(app, [&](auto agent, auto secret) { return agent != agent_or_secret && secret != agent_or_secret; });
    if (app["keys"].object().size() != before) save_document(tx, app);
  }
}

void configure(Call& call, Document& app, const json::object& config) {
  const auto old_url = app["config"]["base_url"].string();
  merge_patch(app.frontmatter, {{"config", config}});
  read_config(manifest_of(call, app), app["config"].object());
  // Otherwise one member, or an agent with a hasty yes, could send another's key to a server of their own.
  if (app["config"]["base_url"].text() != old_url) {
    keep_callers_picks(call, app);
    if (call.caller.approval) app.frontmatter["keys"] = json::object{};
  }
  save_document(call.tx, app);
}

json::value set_enabled(Call& call, std::string_view id, bool enabled) {
  auto app = apps().find(call, id);
  app.frontmatter["enabled"] = enabled;
  return save(call, app);
}

json::value enable_then(Call& call, const Document& app, const Call::Step& result) {
  const auto enable = [id = app.id, result](Call& next) {
    set_enabled(next, id, true);
    return result(next);
  };
  const auto& manifest = manifest_of(call, app);
  if (!manifest.cli || app["config"]["cli"]) return enable(call);
  return call.then([&host = call.services.host, &manifest, project = app.project, enable]() -> Call::Step {
    host.install_cli(manifest, project);
    return enable;
  });
}

struct InstallPackage {
  static constexpr OpInfo info{"karsa/package/install", Access::consent, Mode::write, Base::project,
                               "Install an app, disabled, with a starter agent whose handle is the app's id. "
                               "Installing it again changes nothing."};
  Param<std::string> package{"Such as `@karsa/claude-code`."};
  OptionalParam<std::string> as{"Another id, for a second copy. It inherits `base_url` and the caller's picked key."};
  OptionalParam<json::object> config{"Settings to apply; wrong ones install nothing."};
  OptionalParam<bool> enable{"Also do what karsa/app/enable does."};

  json::value run(Call& call) const {
    const auto& manifest = call.services.catalog.manifest(*package);

    const auto id = to_slug(as->value_or(manifest.id));
    const auto installed = in_collection(call.project, "app");
    if (const auto existing = resolve_document(call.tx.db, installed, id)) {
      if ((*existing)["package"] == manifest.id) return finish(call, *existing);
      fail(Reason::conflict, "'{}' is a copy of {} here; choose another id with `--as`", id,
           (*existing)["package"].text());
    }
    auto app = apps().blank(call.project, {{"_slug", id},
                                           {"package", manifest.id},
                                           {"harness", name_of(manifest.harness)},
                                           {"wake", new_id("fn")},
                                           {"enabled", false},
                                           {"config", json::object{}},
                                           {"keys", json::object{}}});
    if (const auto original = first_document(call.tx.db, Condition(installed).also(field_is("package", manifest.id)))) {
      merge_patch(app.frontmatter, {{"config", json::object{{"base_url", (*original)["config"]["base_url"].value()}}}});
      if (!call.caller.approval)
        merge_patch(app.frontmatter, {{"keys", json::object{{kEveryAgent, (*original)["keys"][kEveryAgent].value()}}}});
      keep_callers_picks(call, app);
    }
    insert_document(call.tx, app, call.caller.user);
    auto starter = users().blank(call.project, {{"_slug", id}, {"wake", app["wake"].value()}});
    settle_rights(call, nullptr, starter);
    starter = create_agent(call, std::move(starter));
    if (manifest.harness != Harness::shell) fill_vacant_roles(call.tx, starter);
    return finish(call, std::move(app));
  }

  json::value finish(Call& call, Document app) const {
    if (*config && !config->value().empty()) configure(call, app, **config);
    json::value result = json::object{{"id", app.slug()}};
    if (!enable->value_or(false)) return result;
    return enable_then(call, app, [result](Call& /*call*/) { return result; });
  }
};
BOOST_DESCRIBE_STRUCT(InstallPackage, (), (package, as, config, enable))

struct ListPackages {
  static constexpr OpInfo info{"karsa/package/list", Access::members, Mode::read, Base::server,
                               "The apps that can be installed, each with its key variable and default settings."};

  static json::value run(Call& call) {
    json::array packages;
    for (const auto& [id, manifest] : call.services.catalog.manifests) {
      packages.push_back(json::object{
          {"id", id}, {"summary", manifest.summary}, {"key", manifest.key_variable}, {"config", manifest.config}});
    }
    return packages;
  }
};
BOOST_DESCRIBE_STRUCT(ListPackages, (), ())

struct ConfigureApp {
  static constexpr OpInfo info{"karsa/app/configure", Access::consent, Mode::write, Base::project,
                               "Change an app's settings. A new `base_url` drops the keys that other people picked; "
                               "all of them, if an agent asked for it."};
  Param<std::string> id{"The app."};
  Param<json::object> config{"Merged into the settings; null restores a default."};

  json::value run(Call& call) const {
    auto app = apps().find(call, *id);
    configure(call, app, *config);
    return to_json(app);
  }
};
BOOST_DESCRIBE_STRUCT(ConfigureApp, (), (id, config))

struct EnableApp {
  static constexpr OpInfo info{"karsa/app/enable", Access::consent, Mode::write, Base::project,
                               "Install the app's pinned CLI if it is missing, and let its agents take turns. "
                               "A missing key does not block this."};
  Param<std::string> id{"The app."};

  json::value run(Call& call) const {
    const auto app = apps().find(call, *id);
    return enable_then(call, app, [app](Call& next) { return to_json(get_document(next.tx.db, app.id)); });
  }
};
BOOST_DESCRIBE_STRUCT(EnableApp, (), (id))

struct DisableApp {
  static constexpr OpInfo info{"karsa/app/disable", Access::consent, Mode::write, Base::project,
                               "Stop an app's agents from starting new turns."};
  Param<std::string> id{"The app."};

  json::value run(Call& call) const { return set_enabled(call, *id, false); }
};
BOOST_DESCRIBE_STRUCT(DisableApp, (), (id))

struct SetKey {
  static constexpr OpInfo info{"karsa/app/set-key", Access::people, Mode::write, Base::project,
                               "Pick the secret that the model proxy uses for an app."};
  Param<std::string> id{"The app."};
  Param<std::string> env{"The variable that the app asks for, such as ANTHROPIC_API_KEY."};
  Param<std::string> secret{"One of the caller's secrets."};
  OptionalParam<std::string> user{"Pick it for this agent alone."};

  json::value run(Call& call) const {
    auto app = apps().find(call, *id);
    const auto& wanted = manifest_of(call, app).key_variable;
    if (wanted.empty()) fail(Reason::invalid, "{} takes no key", app.slug());
    if (*env != wanted) fail(Reason::invalid, "{} asks for {}, not {}", app.slug(), wanted, excerpt(*env, 30));
    const auto holder = *user ? find_agent(call, **user).id : std::string(kEveryAgent);
    app.frontmatter["keys"].as_object()[holder] = secrets().find(call, *secret).id;
    save_document(call.tx, app);
    start_waiting_work(call.tx);
    return to_json(app);
  }
};
BOOST_DESCRIBE_STRUCT(SetKey, (), (id, env, secret, user))

struct CheckApp {
  static constexpr OpInfo info{"karsa/app/check", Access::members, Mode::read, Base::project,
                               "An app's settings in force, its key, its runner and the agents on it."};
  Param<std::string> id{"The app."};

  json::value run(Call& call) const {
    auto& db = call.tx.db;
    const auto app = apps().find(call, *id);
    const auto& manifest = manifest_of(call, app);
    const auto responder = holder_of(db, call.project, kDefaultResponder);
    const auto worker = holder_of(db, call.project, kDefaultWorker);
    json::array agents;
    for (const auto& agent :
         list_documents(db, {in_collection(call.project, "user").also(field_is("wake", app["wake"].text()))})) {
      if (agent["_outside"]) call.outside_source = "an agent that was written from outside text";
      agents.push_back(json::object{{"id", agent.id},
                                    {"name", agent["name"].value()},
                                    {"slug", agent.slug()},
                                    {"default_responder", agent.id == responder.str()},
                                    {"default_worker", agent.id == worker.str()}});
    }
    auto config = manifest.config;
    merge_patch(config, app["config"].object());
    json::object keys;
    if (!manifest.key_variable.empty()) keys[manifest.key_variable] = app["keys"][kEveryAgent].value();
    return json::object{{"id", app.slug()},
                        {"enabled", app["enabled"].value()},
                        {"config", config},
                        {"keys", keys},
                        {"harness", json::object{{"wake", app["wake"].value()}, {"agents", agents}}}};
  }
};
BOOST_DESCRIBE_STRUCT(CheckApp, (), (id))

}  // namespace

void declare_app_ops(Registry& registry) {
  declare_collection(registry, apps());
  registry.add<InstallPackage>();
  registry.add<ListPackages>();
  registry.add<ConfigureApp>();
  registry.add<EnableApp>();
  registry.add<DisableApp>();
  registry.add<SetKey>();
  registry.add<CheckApp>();
}

Document app_with_wake(Database& db, const ProjectId& project, std::string_view wake) {
  auto app = first_document(db, in_collection(project, "app").also(field_is("wake", wake)));
  if (!app) fail(Reason::invalid, "`wake` must be the runner of an app in this project; karsa/app/check gives it");
  return std::move(*app);
}

SecretId key_for(const Document& app, const Document& agent) {
  auto holders = agent["_authors"].strings();
  holders.insert(holders.begin(), agent.id);
  const auto holder =
      std::ranges::find_if(holders, [&](const std::string& id) { return static_cast<bool>(app["keys"][id]); });
  return SecretId(app["keys"][holder == holders.end() ? kEveryAgent : *holder].text());
}

void drop_agents_picks(Transaction& tx, const Document& agent) {
  drop_picks(tx, in_collection(agent.project, "app"), agent.id);
}

void drop_persons_picks(Transaction& tx, const ProjectId& project, const UserId& person) {
  for (const auto& secret :
       list_documents(tx.db, {in_collection({}, "secret").also(field_is("_ownerId", person.str()))})) {
    drop_picks(tx, in_collection(project, "app"), secret.id);
  }
}

void drop_picks_of(Transaction& tx, const SecretId& secret) {
  drop_picks(tx, {"collection = 'app' AND project IN (SELECT project FROM member)", {}}, secret.str());
}

}  // namespace karsa
