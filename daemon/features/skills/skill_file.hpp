// The SKILL.md format: YAML frontmatter between two lines of ---, and then the instructions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace karsa {

struct SkillFile {
  std::string name;         // empty if the file gives none
  std::string description;  // on one line
  std::string instructions;
  // The other fields. With them a file could bring hooks, tool rights or another model, so they are not passed on.
  std::vector<std::string> ignored;
};

SkillFile read_skill_file(std::string_view saved);
std::string write_skill_file(const SkillFile& file);

}  // namespace karsa
