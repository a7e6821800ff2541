// From a placement to what the helper is asked for: the user, the folders and the environment.
#pragma once

#include "features/runs/plan.hpp"
#include "runtime/context.hpp"

namespace karsa {

helper::Folder mount_of(const SharedFolder& folder);
helper::Folder mount_of_state(const fs::path& source, std::string target, helper::Access access);
// What every sandbox's programs get. Nothing of the daemon's own environment is passed on.
std::vector<std::string> common_environment(const std::string& user, const std::string& home,
                                            const std::string& more_path = "");

// Returns what goes on PATH for them.
std::string add_toolchains(const std::vector<Toolchain>& toolchains, helper::Launch& launch);
helper::Limits with_defaults(const AgentLimits& limits);

// Everything but the command. It brings the agent's folder up to date on the way, so it blocks.
helper::Launch launch_for(const Context& context, const Placement& placement);

// Adds those of the personal folders that are still there. Blocks.
Sandbox start_sandbox(const Context& context, const Placement& placement, const helper::Launch& launch);

// Whether a sandbox built for `held` has a folder that `allowed` does not give it.
bool holds_revoked_folder(const Placement& held, const Placement& allowed);

}  // namespace karsa
