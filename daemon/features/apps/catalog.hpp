// What Karsa ships as text: app manifests, personas and the primer.
#pragma once

#include <map>
#include <optional>

#include "base/enums.hpp"
#include "base/files.hpp"
#include "base/json.hpp"

namespace karsa {

// Which driver speaks to the CLI. The last two run fns.
BOOST_DEFINE_ENUM_CLASS(Harness, shell, command, claude_code, codex, opencode, node, script)
// Whose conventions the provider follows for its base URL and key header.
BOOST_DEFINE_ENUM_CLASS(Provider, anthropic, openai)

struct PinnedCli {
  std::string package;    // on npm, with its version
  std::string integrity;  // the archive's digest, as npm writes it
  std::string program;    // inside the package
};

struct Manifest {
  std::string id;
  std::string summary;
  Harness harness = Harness::shell;
  std::optional<Provider> provider;
  std::string key_variable;
  json::object config;  // every field that the app has, with its default or null
  std::optional<PinnedCli> cli;
};

struct Catalog {
  std::map<std::string, Manifest, std::less<>> manifests;
  std::map<std::string, std::string> personas;
  std::string primer;
  std::string gateway_primer;
  std::string folder_primer;
  std::string workspace_primer;
  json::object prices;

  static Catalog load(const fs::path& assets);
  // Takes "codex" or "@karsa/codex".
  const Manifest& manifest(std::string_view package) const;
};

}  // namespace karsa
