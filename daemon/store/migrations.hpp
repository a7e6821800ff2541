#pragma once

#include "store/database.hpp"

namespace karsa {

// The schema, as the steps that lead to it. A released step never changes; new ones are appended.
std::span<const char* const> migrations();

// Applies the missing steps in one transaction, after copying the database beside itself.
// Refuses a database from a newer Karsa.
void migrate(Database& database, const fs::path& file, std::span<const char* const> steps = migrations());

}  // namespace karsa
