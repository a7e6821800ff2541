#pragma once

#include "base/json.hpp"

namespace karsa::cli {

// The TypeScript declarations of "@karsa/sdk", from what karsa/op/list gives.
std::string sdk_declarations(JsonView api);

}  // namespace karsa::cli
