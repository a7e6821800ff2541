// The System project: no folder, owned by root, and home of the agent that looks after the server.
#pragma once

#include "api/op.hpp"

namespace karsa {

inline constexpr std::string_view kSystemSlug = "system";

inline bool is_system(const Document& project) { return project["_system"].is_true(); }

void declare_system_ops(Registry& registry);

// For what concerns the whole server. Among agents, only the System project's get past these.
void require_person_or_system(const Call& call);
// That agent's call becomes a card, and is made with the rights of whoever approves it.
void require_person_or_their_consent(const Call& call, const std::string& why);

}  // namespace karsa
