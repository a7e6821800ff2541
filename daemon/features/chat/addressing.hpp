// Whom a person's message wakes.
#pragma once

#include "api/call.hpp"

namespace karsa {

struct Addressees {
  std::vector<Document> agents;
  // Why someone was not woken, or why nobody was.
  std::string explanation;
};

// The agents in its `to`, or else those that its text mentions, and those who follow the chat; failing all of those,
// the default responder.
Addressees find_addressees(const Call& call, Document message);

}  // namespace karsa
