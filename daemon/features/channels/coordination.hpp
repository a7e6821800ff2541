// Handoffs, verdicts, claims and notes in a channel.
#pragma once

#include "features/channels/members.hpp"

namespace karsa {

// `{handoffs, claims, notes}`: what is open, active and latest in these channels. For an agent, also their `_authors`.
json::object state_of(Call& call, const std::vector<Member>& places);

}  // namespace karsa
