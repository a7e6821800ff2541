#include "features/apps/manifest.hpp"

#include <sys/utsname.h>

#include "base/connector_kind.hpp"
#include "base/digest.hpp"
#include "base/text.hpp"
#include "features/apps/config.hpp"
#include "features/apps/npm_package.hpp"
#include "features/collections/collection.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxParts = 32;

Field texts(std::string_view name) { return {.name = name, .type = JsonType::array, .inner = {{}}}; }
Field object(std::string_view name) { return {.name = name, .type = JsonType::object}; }
Field objects(std::string_view name) { return {.name = name, .type = JsonType::array, .inner = {object("")}}; }

void check_entries(JsonView manifest, std::string_view name, std::vector<Field> fields) {
  if (manifest[name].object().size() + manifest[name].items().size() > kMaxParts)
    fail(Reason::too_large, "`{}` has at most {} entries", name, kMaxParts);
  const Field entry{.type = JsonType::object, .inner = std::move(fields)};
  for (const auto& [key, value] : manifest[name].object())
    check_value(entry, value, fmt::format("{}.{}", name, std::string_view(key)));
}

void check_shape(JsonView manifest) {
  check_members(
      {{.name = "id", .required = true},
       {.name = "summary", .required = true},
       {.name = "version"},
       texts("tags"),
       texts("includes"),
       {.name = "harness", .choices = {"shell", "command", "claude_code", "codex", "opencode", "acp"}},
       {.name = "provider", .choices = names_of<Provider>()},
       object("cli"),
       object("acp"),
       object("login"),
       {.name = "connector",
        .type = JsonType::object,
        .inner = {{.name = "kind", .required = true, .choices = names_of<ConnectorKind>()},
                  {.name = "secret",
                   .type = JsonType::object,
                   .inner = {{.name = "help", .required = true}, {.name = "required", .type = JsonType::boolean}}},
                  object("settings")}},
       object("keys"),
       object("config"),
       object("fns"),
       objects("subscribers"),
       objects("collections")},
      manifest.object(), "field");
  check_entries(manifest, "cli",
                {{.name = "package", .required = true},
                 {.name = "integrity", .required = true},
                 {.name = "program", .required = true}});
  check_entries(manifest, "keys", {{.name = "help"}, {.name = "for", .required = true, .choices = {"model", "fns"}}});
  check_entries(manifest, "config",
                {{.name = "help"},
                 {.name = "type", .choices = {"string", "integer"}},
                 {.name = "default", .type = JsonType::any},
                 {.name = "required", .type = JsonType::boolean},
                 texts("choices")});
  check_entries(manifest["connector"], "settings",
                {{.name = "help"},
                 {.name = "type", .choices = {"string", "integer", "url", "hosts"}},
                 {.name = "default", .type = JsonType::any},
                 {.name = "required", .type = JsonType::boolean},
                 texts("choices")});
  check_entries(manifest, "fns",
                {{.name = "file", .required = true},
                 object("permissions"),
                 {.name = "timeout_seconds", .type = JsonType::integer},
                 {.name = "memory_mb", .type = JsonType::integer}});
  for (const auto* list : {"subscribers", "collections"}) check_entries(manifest, list, {});
}

bool has_only(std::string_view text, std::string_view signs) {
  return !text.empty() && std::ranges::all_of(text, [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || signs.contains(static_cast<char>(letter));
  });
}

void check_cli(JsonView cli) {
  if (!is_pinned_package(cli["package"].text()))
    fail(Reason::invalid, "a CLI's `package` is an npm package with its version, as in @scope/name@1.2.3");
  if (!cli["integrity"].text().starts_with("sha512-") || !has_only(cli["integrity"].text(), "+/=-"))
    fail(Reason::invalid, "a CLI's `integrity` is what `npm view PACKAGE dist.integrity` prints");
  if (!has_only(cli["program"].text(), "/._-") || cli["program"].text().contains(".."))
    fail(Reason::invalid, "a CLI's `program` is a path inside its package");
}

void check_keys(const Manifest& manifest) {
  int for_model = 0;
  for (const auto& [variable, key] : manifest["keys"].object()) {
    const std::string_view name = variable;
    if (!has_only(name, "_") || name != to_upper(name) || name.starts_with("KARSA_") || name.starts_with("LD_") ||
        !name.contains('_'))
      fail(Reason::invalid, "'{}' cannot name a key; use a variable such as SHOP_API_KEY", excerpt(name, 60));
    for_model += JsonView(key)["for"] == "model" ? 1 : 0;
  }
  if (for_model > (manifest.provider ? 1 : 0))
    fail(Reason::invalid, "only one key can be `for` the model, and that needs a `provider`");
}

void check_sense(const Manifest& manifest) {
  if (to_slug(manifest.id) != manifest.id) fail(Reason::invalid, "write the `id` as {}", to_slug(manifest.id));
  for (const auto& [machine, cli] : manifest["cli"].object()) check_cli(cli);
  check_keys(manifest);
  for (const auto& [name, fn] : manifest["fns"].object()) to_slug(name);
  for (const JsonView subscriber : manifest["subscribers"].items()) {
    if (!manifest["fns"][subscriber["fn"].text()])
      fail(Reason::invalid, "each of `subscribers` needs a `fn` that is one of `fns`");
  }
  const bool has_driver = manifest.harness >= Harness::claude_code;
  if (has_driver != manifest.provider.has_value() && manifest.harness != Harness::acp)
    fail(Reason::invalid, "`provider` goes with a harness that has a model; to build on one, name it in `includes`");
  json::object defaults = manifest.config;
  for (const auto& [name, preset] : manifest.config) {
    if (preset.is_null()) defaults.erase(name);
  }
  read_config(manifest, defaults);
}

std::string file_named(const json::object& files, std::string_view path) {
  const auto file = JsonView::member(files, fs::path(path).lexically_normal().native());
  if (!file.value().is_string()) fail(Reason::invalid, "the app has no file {}", excerpt(path, 200));
  return replace_all(std::string(without_bom(file.text())), "\r\n", "\n");
}

json::object with_included(JsonView own, const Manifests& includable) {
  json::object whole;
  for (const auto& name : own["includes"].strings()) {
    const auto included = includable.find(name.substr(name.starts_with("@karsa/") ? name.find('/') + 1 : 0));
    if (included == includable.end())
      fail(Reason::invalid, "`includes` names '{}', which Karsa does not ship", excerpt(name, 60));
    if (whole.contains("harness") && included->second["harness"])
      fail(Reason::invalid, "`includes` names two harnesses, and an app has one");
    merge_patch(whole, included->second.whole);
  }
  // Another provider has another key.
  if (std::ranges::any_of(own["keys"].object(),
                          [](const auto& key) { return JsonView(key.value())["for"] == "model"; }))
    whole.erase("keys");
  merge_patch(whole, own.object());
  return whole;
}

}  // namespace

Manifest read_manifest(const json::object& files, const Manifests& includable) {
  const auto own = parse_json(file_named(files, "manifest.json"), "manifest.json");
  try {
    for (const auto* field : {"id", "summary"}) {
      if (!JsonView(own)[field]) fail(Reason::invalid, "the field `{}` is missing", field);
    }
    json::value whole = with_included(own, includable);
    check_shape(whole);
    for (const auto& [name, fn] : JsonView(own)["fns"].object())
      whole.at("fns").at(name).as_object()["code"] = file_named(files, JsonView(fn)["file"].text());
    auto manifest = manifest_from(whole.as_object());
    check_sense(manifest);
    return manifest;
  } catch (const Error& error) {
    fail(error.reason(), "manifest.json: {}", error.what());
  }
}

Manifest manifest_from(json::object whole) {
  Manifest manifest{.whole = std::move(whole)};
  manifest.id = manifest["id"].text();
  manifest.summary = manifest["summary"].text();
  manifest.harness = enum_named<Harness>(manifest["harness"].text()).value_or(Harness::none);
  manifest.provider = enum_named<Provider>(manifest["provider"].text());
  for (const auto& [variable, key] : manifest["keys"].object()) {
    if (JsonView(key)["for"] == "model") manifest.key_variable = variable;
  }
  for (const auto& [name, setting] : manifest["config"].object())
    manifest.config[name] = JsonView(setting)["default"].value();
  utsname machine{};
  ::uname(&machine);
  if (const auto cli = manifest["cli"][manifest["cli"][machine.machine] ? machine.machine : "any"]) {
    const auto package = cli["package"].text();
    manifest.cli = {std::string(package), cli["integrity"].string(), cli["program"].string(),
                    fmt::format("{}-{}", replace_all(std::string(package.substr(package.rfind('/') + 1)), "@", "-"),
                                sha256(cli["integrity"].text()).substr(0, 24))};
  }
  return manifest;
}

}  // namespace karsa
