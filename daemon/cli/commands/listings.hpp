// The `{count, first}` lists of git results, in words. Each ends its lines, and is empty for an empty list.
#pragma once

#include "base/json.hpp"

namespace karsa::cli {

std::string listed(std::string_view heading, JsonView listing);
// A result's `files` and `self_running`.
std::string listed_changes(JsonView result);
inline std::string_view short_commit(JsonView commit) { return commit.text().substr(0, 12); }

}  // namespace karsa::cli
