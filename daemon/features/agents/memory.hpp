// Short facts that go into each of an agent's wakes.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

void declare_memory_ops(Registry& registry);
// One to a line, as a list; empty if there are none.
std::string memories_of(Database& db, const Document& agent);
// For the card of a held memory.
void decide_memory(Transaction& tx, std::string_view id, bool accepted);

}  // namespace karsa
