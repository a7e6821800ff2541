// Teammates that are started for one piece of work, and retire when it is done.
#pragma once

#include "api/op.hpp"
#include "store/documents.hpp"

namespace karsa {

void declare_spawning_ops(Registry& registry);
// Saves it as done. A run of its that is under way goes on to its end.
void retire(Transaction& tx, Document& agent);

}  // namespace karsa
