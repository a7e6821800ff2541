// The two subscribers that each agent has: one for chat and one for tasks.
#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_subscriber_ops(Registry& registry);

// Makes the agent's subscribers, or has them follow its handle and runner.
void align_subscribers(Transaction& tx, const Document& agent);
void delete_subscribers(Transaction& tx, const Document& agent);
// False while its chat subscriber is paused.
bool listens_to_chat(Database& db, const Document& agent);

}  // namespace karsa
