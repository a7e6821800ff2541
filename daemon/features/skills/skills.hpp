// Skills: instructions in the SKILL.md format that every agent of a project can take up.
#pragma once

#include "features/runs/plan.hpp"

namespace karsa {

// Inside a sandbox. Its skills/ has a folder for each enabled skill.
inline constexpr const char* kLibraryPlace = "/agent/library";

struct SkillPart {
  std::string path;
  std::string bytes;
  bool is_executable = false;
};

void declare_skill_ops(Registry& registry);

// By name, and without their instructions.
std::vector<Document> enabled_skills(Database& db, const ProjectId& project);
// SKILL.md as harnesses get it, and the files beside it.
std::vector<SkillPart> parts_of_skill(Database& db, std::string_view id);

// The part of an agent's instructions that names its skills. It changes whenever one of them does.
std::string skills_for_model(Database& db, const Document& agent, const Placement& placement);

}  // namespace karsa
