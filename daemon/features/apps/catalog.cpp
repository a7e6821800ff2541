#include "features/apps/catalog.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

Manifest read_manifest(const fs::path& folder) {
  const auto path = folder / "manifest.json";
  const auto parsed = parse_json(read_file(path), path.string());
  const JsonView given(parsed);
  Manifest manifest{.id = folder.filename(),
                    .summary = given["summary"].string(),
                    .harness = enum_named<Harness>(given["harness"].text()).value(),
                    .provider = enum_named<Provider>(given["provider"].text()),
                    .key_variable = given["key"].string(),
                    .config = given["config"].object()};
  utsname machine{};
  ::uname(&machine);
  if (const auto cli = given["cli"][machine.machine]) {
    manifest.cli = {cli["package"].string(), cli["integrity"].string(), cli["program"].string()};
  }
  return manifest;
}

}  // namespace

Catalog Catalog::load(const fs::path& assets) {
  const auto primer = read_file(assets / "primer.md");
  const auto with = [&](const char* tools) { return replace_all(primer, "{tools}\n", read_file(assets / tools)); };
  Catalog catalog{.primer = with("primer-shell.md"),
                  .gateway_primer = with("primer-gateway.md"),
                  .folder_primer = read_file(assets / "primer-folder.md"),
                  .workspace_primer = read_file(assets / "primer-workspace.md"),
                  .prices = parse_json(read_file(assets / "prices.json"), "prices.json").as_object()};
  for (const auto& entry : fs::directory_iterator(assets / "apps")) {
    if (entry.is_directory()) catalog.manifests.emplace(entry.path().filename(), read_manifest(entry.path()));
  }
  for (const auto& entry : fs::directory_iterator(assets / "personas")) {
    catalog.personas.emplace(entry.path().stem(), read_file(entry.path()));
  }
  return catalog;
}

const Manifest& Catalog::manifest(std::string_view package) const {
  constexpr std::string_view kScope = "@karsa/";
  const auto found = manifests.find(to_lower(package.substr(package.starts_with(kScope) ? kScope.size() : 0)));
  if (found != manifests.end()) return found->second;
  std::vector<std::string_view> known;
  for (const auto& entry : manifests) known.push_back(entry.first);
  fail(Reason::not_found, "there is no app '{}'; there are {}", excerpt(package, 60), fmt::join(known, ", "));
}

}  // namespace karsa
