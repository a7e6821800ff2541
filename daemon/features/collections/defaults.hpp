// The `collection` collection, whose configs hold a project's default responder and worker.
#pragma once

#include "api/op.hpp"

namespace karsa {

struct DefaultRole {
  std::string_view collection;
  std::string_view field;
};
inline constexpr DefaultRole kDefaultResponder{"chat", "default_ai_reply_user_id"};
inline constexpr DefaultRole kDefaultWorker{"task", "default_assignee_id"};

void declare_collection_ops(Registry& registry);
void create_builtin_collections(Transaction& tx, const ProjectId& project, const UserId& creator);

// Empty if nobody has the role.
UserId holder_of(Database& db, const ProjectId& project, DefaultRole role);
// Gives the agent each role that nobody has.
void fill_vacant_roles(Transaction& tx, const Document& agent);
void vacate_roles(Transaction& tx, const Document& agent);

}  // namespace karsa
