// Skills: instructions in the SKILL.md format that every agent of a project can take up.
#pragma once

#include "features/runs/plan.hpp"

namespace karsa {

void declare_skill_ops(Registry& registry);

// The part of an agent's instructions that names its skills. It changes whenever one of them does.
std::string skills_for_model(Database& db, const Document& agent, const Placement& placement);

}  // namespace karsa
