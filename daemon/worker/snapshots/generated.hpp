#pragma once

#include <string>

namespace karsa::snapshots {

// Whether a tool has filled this folder with dependencies, caches or build output. A name that sources may have too
// counts only with the tool's own file in it or beside it.
bool is_generated(int parent, const std::string& name);

}  // namespace karsa::snapshots
