#pragma once

#include <vector>

#include "worker/snapshots/entry.hpp"
#include "worker/snapshots/folder.hpp"

namespace karsa::snapshots {

struct Sighting {
  std::string path;
  State state;  // without content
};

// What may differ from `known`, by its status alone. What was known below a folder that is now omitted stays known.
std::vector<Sighting> walk(const Folder& folder, const Tree& known, size_t max_entries);

}  // namespace karsa::snapshots
