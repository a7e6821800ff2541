// Apps installed in a project.
#pragma once

#include "features/apps/config.hpp"
#include "features/collections/collection.hpp"

namespace karsa {

const Collection& apps();
void declare_app_ops(Registry& registry);
void declare_package_ops(Registry& registry);

Document app_with_wake(Database& db, const ProjectId& project, std::string_view wake);
// It lasts as long as the daemon, and two apps with the same manifest get the same object.
const Manifest& manifest_of(Database& db, const Catalog& catalog, const Document& app);
const Manifest& manifest_of(const Call& call, const Document& app);
AppConfig config_of(const Call& call, const Document& app);

// Merges the settings into the app's, and saves it.
void configure(Call& call, Document& app, const json::object& config);
// Installs its CLI, makes its parts, enables it, and then takes the step.
json::value enable_then(Call& call, const Document& app, Call::Step result);

}  // namespace karsa
