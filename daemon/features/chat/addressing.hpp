// Whom a person's message wakes.
#pragma once

#include "api/call.hpp"

namespace karsa {

struct Addressees {
  std::vector<Document> agents;
  // Why someone was not woken, or why nobody was.
  std::string explanation;
};

// The agents in `to`, or else those that the text mentions, or else the default responder.
Addressees find_addressees(const Call& call, std::span<const json::value> to, std::string_view text);

}  // namespace karsa
