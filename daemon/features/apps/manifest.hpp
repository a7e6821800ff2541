// What an app is and asks for. Those that Karsa ships and those that people install have the same format.
#pragma once

#include <map>

#include "base/enums.hpp"
#include "base/json.hpp"

namespace karsa {

// Which driver speaks to the CLI. `node` and `script` run fns, and an app with `none` has no agents.
BOOST_DEFINE_ENUM_CLASS(Harness, none, shell, command, claude_code, codex, opencode, acp, node, script)
// Whose conventions the provider follows for its routes and its key header.
BOOST_DEFINE_ENUM_CLASS(Provider, anthropic, openai, google)

struct PinnedCli {
  std::string package;    // on npm, with its version
  std::string integrity;  // the archive's digest, as npm writes it
  std::string program;    // inside the package
  std::string folder;     // its name among the installed CLIs, which only the same archive can have
};

struct Manifest {
  std::string id;
  std::string summary;
  Harness harness = Harness::none;
  std::optional<Provider> provider;
  std::string key_variable;  // of the model's key
  json::object config;       // every setting that the app has, with its default or null
  std::optional<PinnedCli> cli;
  // All of it, with what it includes and its fns' code.
  json::object whole;

  JsonView operator[](std::string_view field) const { return JsonView::member(whole, field); }
  bool has_tag(std::string_view tag) const { return std::ranges::contains((*this)["tags"].strings(), tag); }
};

using Manifests = std::map<std::string, Manifest, std::less<>>;

// From an app's files, by path: manifest.json and those that it names. Refuses a wrong one, and says where.
Manifest read_manifest(const json::object& files, const Manifests& includable);
// From a manifest's `whole`.
Manifest manifest_from(json::object whole);
// What a person should know before enabling it, a sentence each.
json::array demands_of(const Manifest& manifest);

}  // namespace karsa
