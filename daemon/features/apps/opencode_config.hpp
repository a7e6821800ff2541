// An owner's own opencode.json, in the setting `config`.
#pragma once

#include "base/json.hpp"

namespace karsa {

// Takes comments, trailing commas and a byte order mark, as OpenCode does. Refuses one that holds a provider's key.
json::object read_opencode_config(std::string_view text);

}  // namespace karsa
