#pragma once

#include <vector>

#include "base/files.hpp"

namespace karsa {

// Tries the walls of the sandbox that it runs in, harmlessly. A line for each try: "+" if it went as promised
// or "-" if not, then what an agent can or cannot do.
std::vector<std::string> try_confinement(const fs::path& karsas_state);

}  // namespace karsa
