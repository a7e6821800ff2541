// What an agent may use and reach, and who may change that.
#pragma once

#include "api/op.hpp"
#include "base/network_policy.hpp"
#include "features/services.hpp"

namespace karsa {

std::vector<Field> rights_fields();

// Checks the rights that a call gives an agent, and fills in the defaults. `before` is null for a new agent.
// Returns the folders that the call newly shares.
std::vector<SharedFolder> settle_rights(const Call& call, const Document* before, Document& agent);

NetworkPolicy network_policy_of(const Document& agent);
std::vector<SharedFolder> folders_of(Database& db, const Document& agent);

}  // namespace karsa
