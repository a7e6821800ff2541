// What Karsa ships as text: app manifests, personas and the primer.
#pragma once

#include "base/files.hpp"
#include "features/apps/manifest.hpp"

namespace karsa {

struct Catalog {
  Manifests manifests;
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
