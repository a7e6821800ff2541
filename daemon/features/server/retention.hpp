// What is pruned, and when. An event that a subscriber has yet to handle never is.
#pragma once

#include "base/settings.hpp"
#include "store/documents.hpp"

namespace karsa {

// Removes one batch of each kind. Returns whether more may be due.
bool prune(Transaction& tx, const Settings& settings);

}  // namespace karsa
