// Fns: small programs that run in a sandbox, and may call only what their permissions list.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

const Collection& fns();
void declare_fn_ops(Registry& registry);

// The hidden user that a person's fns run as.
UserId fn_user_of(const ProjectId& project);
void require_permission(const Document& fn, const Op& op, std::string_view method);
void delete_fn(Transaction& tx, const Document& fn);
// Those that run as the agent, with their subscribers.
void delete_fns_of(Transaction& tx, const Document& agent);

}  // namespace karsa
