#include "features/skills/skills.hpp"

namespace karsa {

void declare_skill_ops(Registry& /*registry*/) {}

std::string skills_for_model(Database& /*db*/, const Document& /*agent*/, const Placement& /*placement*/) { return ""; }

}  // namespace karsa
