// An agent's docs/ and context/, for those who are not in its sandbox.
#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_agent_file_ops(Registry& registry);

// user/<id>_<handle>/ in the project's state, under whichever handle it was last given.
std::optional<fs::path> find_agent_folder(const fs::path& state, const ProjectId& project, const UserId& agent);
// The notes and the home of an agent's runs under the outside mark.
fs::path marked_folder(const fs::path& state, const ProjectId& project, const UserId& agent);

}  // namespace karsa
