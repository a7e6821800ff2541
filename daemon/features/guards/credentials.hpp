// Keeps credentials out of what agents and guests post. docs/guards.md says what counts as one.
#pragma once

#include <string>
#include <string_view>

namespace karsa {

// Throws `secret_detected` with the kind and the line of the first one, and nothing of its value.
void refuse_credentials(std::string_view text);
// With [masked: KIND] in the place of each.
std::string mask_credentials(std::string text);

}  // namespace karsa
