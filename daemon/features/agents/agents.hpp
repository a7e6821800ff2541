// The `user` collection: a project's people and agents.
#pragma once

#include "features/collections/collection.hpp"
#include "features/services.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(UserType, person, agent)
// The last two are stored, in `_state`, and keep it from starting runs. The others follow from its work.
BOOST_DEFINE_ENUM_CLASS(AgentState, starting, idle, working, waiting, stopped, done)

inline bool is_done(const Document& agent) { return agent["_state"] == name_of(AgentState::done); }

const Collection& users();
void declare_user_ops(Registry& registry);

// By handle or id; refuses a person.
Document find_agent(const Call& call, std::string_view reference);
// The agent that is creating another, by itself or with a person's consent.
std::optional<Document> maker_in(const Call& call);
void inherit_rights(const Document& maker, Document& agent);
// Without a `wake`, it gets that of the default responder.
void default_wake(const Call& call, Document& agent);
// Makes the agent, its two subscribers, and the chore for its OS user and folder.
Document create_agent(Call& call, Document agent);
void delete_agent(Call& call, const Document& agent);

// Whether it takes a message as a shell command, as @shell does.
bool runs_commands(Database& db, const Document& agent);
// New folders are tried in a sandbox first, so that a wrong one is refused now and not at every wake.
json::value try_folders_then(Call& call, const std::vector<SharedFolder>& folders, Call::Step write);

std::string os_user_of(const UserId& agent);

}  // namespace karsa
