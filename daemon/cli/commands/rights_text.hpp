// An agent's rights in words, from its frontmatter.
#pragma once

#include "base/json.hpp"

namespace karsa::cli {

std::string network_of(JsonView agent);
std::string folders_of(JsonView agent);
std::string policy_of(JsonView agent);
std::string budget_of(JsonView agent);

}  // namespace karsa::cli
