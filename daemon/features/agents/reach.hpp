// What one run may reach: the rights of its agent, less whatever an agent behind it lacks, less what the outside
// mark closes, plus what a person has lent for this piece of work.
#pragma once

#include "features/agents/rights.hpp"

namespace karsa {

// The agent, then the others of the cause's authors that still exist.
std::vector<Document> parties_of(Database& db, const Document& agent, const Cause& cause);

struct Reach {
  NetworkPolicy network;
  std::vector<SharedFolder> folders;
  // The owner's desktop, documents and downloads. One that has gone is done without.
  std::vector<SharedFolder> personal_folders;
  ToolSet tools = ToolSet::full;

  bool operator==(const Reach&) const = default;
};

// `thread` is the chat or task; empty for neither.
Reach reach_of(Database& db, const Document& agent, const Cause& cause, std::string_view thread);

// For runs without the mark.
void remember_host(Transaction& tx, const ProjectId& project, std::string_view host);

}  // namespace karsa
