// Images between the guest's files, a channel and its model.
#pragma once

#include "base/files.hpp"
#include "base/json.hpp"

namespace karsa::cli {

// The `name` and `data` that the daemon takes.
json::object image_params(const fs::path& file);
// The daemon's answer as the result of `tools/call`.
json::object image_result(JsonView image);

}  // namespace karsa::cli
