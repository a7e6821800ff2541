// The files beside a skill's SKILL.md.
#pragma once

#include "features/skills/skills.hpp"

namespace karsa {

// Checked, and in the order of their paths.
std::vector<SkillPart> read_parts(JsonView given);
json::array to_json(const std::vector<SkillPart>& parts);

// They are kept in a document that no op lists and no event carries.
void store_parts(Database& db, const Document& skill, const std::vector<SkillPart>& parts);
void delete_parts(Database& db, const Document& skill);

}  // namespace karsa
