// Apps installed in a project, and the keys picked for them.
#pragma once

#include "api/op.hpp"
#include "features/services.hpp"

namespace karsa {

void declare_app_ops(Registry& registry);

Document app_with_wake(Database& db, const ProjectId& project, std::string_view wake);
// The agent's own pick, or else that of an agent that made it, or else the app's; empty if there is none.
SecretId key_for(const Document& app, const Document& agent);
void drop_agents_picks(Transaction& tx, const Document& agent);
void drop_persons_picks(Transaction& tx, const ProjectId& project, const UserId& person);
void drop_picks_of(Transaction& tx, const SecretId& secret);

}  // namespace karsa
