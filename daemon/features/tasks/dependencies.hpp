// Which tasks wait for which.
#pragma once

#include "features/tasks/tasks.hpp"

namespace karsa {

// Resolves them to ids, refuses a cycle, and stores them.
void settle_dependencies(const Call& call, Document& task);
void store_dependencies(Transaction& tx, const Document& task);
// For a task that is being deleted. Refuses if another would then start without it.
void drop_dependencies(Transaction& tx, const Document& task);

std::vector<Document> unmet_dependencies(Database& db, const Document& task, int64_t limit);
// Whether it will not be done unless someone steps in.
bool is_lost(const Document& needed);
std::optional<Document> lost_dependency(Database& db, const Document& task);
std::vector<TaskId> dependants_of(Database& db, std::string_view task);

}  // namespace karsa
