// Finding, installing and upgrading apps.
#include <fmt/format.h>

#include "base/digest.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/agents/rights.hpp"
#include "features/apps/apps.hpp"
#include "features/apps/parts.hpp"
#include "features/apps/picks.hpp"
#include "features/collections/defaults.hpp"
#include "features/services.hpp"

namespace karsa {
namespace {

constexpr std::string_view kFilesHelp =
    "For an app that Karsa does not ship: its manifest.json and its fns' files, each text under its path; 1 MiB in "
    "all.";

Manifest given_manifest(const Call& call, const json::object& files) {
  if (json::serialize(files).size() > kMaxBodyBytes)
    fail(Reason::too_large, "an app's files have at most 1 MiB in all");
  auto manifest = read_manifest(files, call.services.catalog.manifests);
  if (call.services.catalog.manifests.contains(manifest.id))
    fail(Reason::conflict, "Karsa ships an app called {}; give yours another `id`", manifest.id);
  return manifest;
}

std::string digest_of(const Manifest& manifest) { return sha256(canonical_json(manifest.whole)); }

void keep_manifest(Call& call, Document& app, const Manifest& manifest, std::string_view origin) {
  app.frontmatter["_digest"] = digest_of(manifest);
  app.frontmatter["origin"] = one_line(origin, 2000);
  call.tx.db.execute("INSERT OR REPLACE INTO app_manifest VALUES (?, ?, ?)",
                     {app.id, app["_digest"].text(), json::serialize(manifest.whole)});
}

void create_starter(Call& call, const Document& app, const Manifest& manifest) {
  auto starter = users().blank(call.project, {{"_slug", app.slug()}, {"wake", app["wake"].value()}});
  settle_rights(call, nullptr, starter);
  starter = create_agent(call, std::move(starter));
  if (manifest.has_tag("reply-chat") && manifest.harness != Harness::shell) fill_vacant_roles(call.tx, starter);
}

struct InstallPackage {
  static constexpr OpInfo info{"karsa/package/install", Access::consent, Mode::write, Base::project,
                               "Install an app, disabled. A harness gets a starter agent whose handle is the app's id. "
                               "Installing it again changes nothing."};
  Param<std::string> package{
      "Such as `@karsa/claude-code`, or an installed app to copy. With `files`, where those came from."};
  OptionalParam<json::object> files{kFilesHelp};
  OptionalParam<std::string> as{"Another id, for a second copy. It inherits `base_url` and the caller's picked keys."};
  OptionalParam<json::object> config{"Settings to apply; wrong ones install nothing."};
  OptionalParam<bool> enable{"Also do what karsa/app/enable does."};

  json::value run(Call& call) const {
    auto& db = call.tx.db;
    const auto installed = in_collection(call.project, "app");
    const auto copied = *files ? std::nullopt
                               : first_document(db, Condition(installed)
                                                        .also(field_is("_slug", *package))
                                                        .also({field_sql("_digest") + " IS NOT NULL", {}}));
    const auto manifest = *files   ? given_manifest(call, **files)
                          : copied ? manifest_of(call, *copied)
                                   : call.services.catalog.manifest(*package);
    const auto digest = *files || copied ? digest_of(manifest) : "";
    const auto id = to_slug(as->value_or(manifest.id));
    if (const auto existing = resolve_document(db, installed, id)) {
      if ((*existing)["package"] != manifest.id)
        fail(Reason::conflict, "'{}' is a copy of {} here; choose another id with `--as`", id,
             (*existing)["package"].text());
      if ((*existing)["_digest"].text() != digest)
        fail(Reason::conflict, "another version of {0} is installed; `karsa app upgrade {0}` replaces it", id);
      return finish(call, *existing);
    }
    auto app = apps().blank(call.project, {{"_slug", id},
                                           {"package", manifest.id},
                                           {"harness", name_of(manifest.harness)},
                                           {"enabled", false},
                                           {"config", json::object{}}});
    if (manifest.harness != Harness::none) app.frontmatter["wake"] = new_id("fn");
    if (!digest.empty()) keep_manifest(call, app, manifest, copied ? (*copied)["origin"].text() : *package);
    inherit(call, app);
    insert_document(call.tx, app, call.caller.user);
    if (app["wake"]) create_starter(call, app, manifest);
    return finish(call, std::move(app));
  }

  void inherit(Call& call, Document& app) const {
    const auto original =
        first_document(call.tx.db, in_collection(call.project, "app").also(field_is("package", app["package"].text())));
    if (!original || differs(*original, app, "_digest")) return;
    merge_patch(app.frontmatter, {{"config", json::object{{"base_url", (*original)["config"]["base_url"].value()}}}});
    copy_picks(call, *original, app);
    // One provider's key is not for another.
    auto settings = app["config"].object();
    merge_patch(settings, config->value_or(json::object{}));
    if (read_config(manifest_of(call, app), settings).base_url != config_of(call, *original).base_url)
      drop_model_picks(call.tx, app);
  }

  json::value finish(Call& call, Document app) const {
    if (*config && !config->value().empty()) configure(call, app, **config);
    json::value result = json::object{{"id", app.slug()}, {"asks", demands_of(manifest_of(call, app))}};
    if (!enable->value_or(false)) return result;
    return enable_then(call, app, [result](Call& /*call*/) { return result; });
  }
};
BOOST_DESCRIBE_STRUCT(InstallPackage, (), (package, files, as, config, enable))

struct UpgradeApp {
  static constexpr OpInfo info{"karsa/app/upgrade", Access::consent, Mode::write, Base::project,
                               "Give an app a new manifest and code; it keeps its settings, agents and the caller's "
                               "picks. If it asks for anything "
                               "new, it lands disabled. Gives `{id, changed, enabled, new_asks}`. A shipped app "
                               "follows Karsa, and only gets its CLI."};
  Param<std::string> id{"The app."};
  OptionalParam<json::object> files{kFilesHelp};
  OptionalParam<std::string> origin{"Where they came from; as before by default."};

  json::value run(Call& call) const {
    auto app = apps().find(call, *id);
    if (files->has_value() != static_cast<bool>(app["_digest"]))
      fail(Reason::invalid, "{} {}", app.slug(),
           app["_digest"] ? "needs its new `files`" : "comes with Karsa, and is upgraded with it");
    const auto& before = manifest_of(call, app);
    const auto after = *files ? given_manifest(call, **files) : before;
    if (after.id != before.id || after.harness != before.harness)
      fail(Reason::conflict, "that is another app, or has another harness; install it beside this one");
    json::array new_asks;
    std::ranges::copy_if(
        demands_of(after), std::back_inserter(new_asks),
        [old = demands_of(before)](const json::value& one) { return !std::ranges::contains(old, one); });
    const bool is_changed = after.whole != before.whole;
    const bool stays_on = app["enabled"].is_true() && new_asks.empty();
    const Call::Step result = [result = json::value{{"id", app.slug()},
                                                    {"changed", is_changed},
                                                    {"enabled", stays_on},
                                                    {"new_asks", new_asks}}](Call& /*call*/) { return result; };
    if (is_changed) replace(call, app, before, after);
    return stays_on ? enable_then(call, app, result) : in_order(call, steps_to_pause(call, app), result);
  }

  void replace(Call& call, Document& app, const Manifest& before, const Manifest& after) const {
    json::object kept;
    for (const auto& [name, value] : app["config"].object()) {
      if (after.config.contains(name)) kept[name] = value;
    }
    const bool moves_key =
        read_config(after, kept).base_url != config_of(call, app).base_url || after.key_variable != before.key_variable;
    app.frontmatter["config"] = std::move(kept);
    app.frontmatter["enabled"] = false;
    keep_manifest(call, app, after, origin->value_or(app["origin"].string()));
    save_document(call.tx, app);
    delete_parts(call.tx, app, &after);
    drop_picks_of_others(call, app);
    if (moves_key) drop_model_picks(call.tx, app);
  }
};
BOOST_DESCRIBE_STRUCT(UpgradeApp, (), (id, files, origin))

struct ListPackages {
  static constexpr OpInfo info{"karsa/package/list", Access::members, Mode::read, Base::server,
                               "The apps that Karsa ships, each with its tags, its key's variable, its default "
                               "settings and what it `asks` for."};
  OptionalParam<std::string> query{"Words that its id, summary or tags must all hold."};

  json::value run(Call& call) const {
    const auto wanted = to_lower(query->value_or(""));
    json::array packages;
    for (const auto& [id, manifest] : call.services.catalog.manifests) {
      const auto text =
          to_lower(fmt::format("{} {} {}", id, manifest.summary, fmt::join(manifest["tags"].strings(), " ")));
      if (!std::ranges::all_of(split(wanted, ' '), [&](std::string_view word) { return text.contains(word); }))
        continue;
      packages.push_back(json::object{{"id", id},
                                      {"summary", manifest.summary},
                                      {"tags", manifest["tags"].value()},
                                      {"includes", manifest["includes"].value()},
                                      {"key", manifest.key_variable},
                                      {"config", manifest.config},
                                      {"settings", manifest["config"].object()},
                                      {"connector", manifest["connector"].value()},
                                      {"asks", demands_of(manifest)}});
    }
    return packages;
  }
};
BOOST_DESCRIBE_STRUCT(ListPackages, (), (query))

}  // namespace

void declare_package_ops(Registry& registry) {
  registry.add<InstallPackage>();
  registry.add<UpgradeApp>();
  registry.add<ListPackages>();
}

}  // namespace karsa
