// What an agent may use and reach, and who may change that.
#pragma once

#include "api/op.hpp"
#include "base/network_policy.hpp"
#include "features/services.hpp"

namespace karsa {

// Zero stands for the server's default.
struct AgentLimits {
  uint32_t memory_mb = 0;
  uint32_t tasks = 0;
  uint32_t cpu_percent = 0;
  bool operator==(const AgentLimits&) const = default;
};

// With `gateway` an agent has no shell, no network and no writable folder: only Karsa's tools.
BOOST_DEFINE_ENUM_CLASS(ToolSet, full, gateway)
// Strictest last.
BOOST_DEFINE_ENUM_CLASS(Ruling, run, log, ask)

std::vector<Field> rights_fields();

// Checks the rights that a call gives an agent, and fills in the defaults. For a new agent, `before` is the agent
// that makes it, or null. Returns the folders that the call newly shares.
std::vector<SharedFolder> settle_rights(const Call& call, const Document* before, Document& agent);

// As it is stored. Refuses a private address.
std::string host_for_a_card(std::string_view host);

void require_room_for_rights(const Document& agent);
void drop_persons_folders(Transaction& tx, const ProjectId& project, const UserId& person);

AgentLimits limits_of(const Document& agent);
NetworkPolicy network_policy_of(const Document& agent);
std::vector<SharedFolder> folders_of(Database& db, const Document& agent);

Ruling ruling_of(const Document& agent, ActionClass action);

}  // namespace karsa
