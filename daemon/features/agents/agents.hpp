// The `user` collection: a project's people and agents.
#pragma once

#include "features/collections/collection.hpp"
#include "features/services.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(UserType, person, agent)

const Collection& users();
void declare_user_ops(Registry& registry);

// By handle or id; refuses a person.
Document find_agent(const Call& call, std::string_view reference);
// Makes the agent, its two subscribers, and the chore for its OS user and folder.
Document create_agent(Call& call, Document agent);
void delete_agent(Call& call, const Document& agent);

// Whether it takes a message as a shell command, as @shell does.
bool runs_commands(Database& db, const Document& agent);
// New folders are tried in a sandbox first, so that a wrong one is refused now and not at every wake.
json::value try_folders_then(Call& call, const std::vector<SharedFolder>& folders, Call::Step write);

std::string os_user_of(const UserId& agent);

}  // namespace karsa
