#include "features/apps/catalog.hpp"

#include <fmt/format.h>
#include <ranges>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

json::object files_in(const fs::path& folder) {
  json::object files;
  for (const auto& entry : fs::directory_iterator(folder))
    files[entry.path().filename().native()] = read_file(entry.path());
  return files;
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
  // In order, since a bundle's name starts with that of the app that it includes.
  for (const auto& folder : std::set<fs::path>(fs::directory_iterator(assets / "apps"), {})) {
    if (fs::is_directory(folder))
      catalog.manifests.emplace(folder.filename(), read_manifest(files_in(folder), catalog.manifests));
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
  fail(Reason::not_found, "there is no app '{}'; there are {}", excerpt(package, 60),
       fmt::join(std::views::keys(manifests), ", "));
}

}  // namespace karsa
