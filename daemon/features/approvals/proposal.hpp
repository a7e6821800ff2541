// How an agent's call stops for a person. What it wrote is taken back, and the gate raises a card in its place.
#pragma once

#include "base/error.hpp"
#include "base/json.hpp"

namespace karsa {

// action: a call that policy holds up. consent: a call that only a person could make, and is made in their name.
// message: a call that sends mail, whose params no agent can read until it is approved.
BOOST_DEFINE_ENUM_CLASS(ApprovalKind, action, consent, access, question, memory, chain, message, join)

struct Proposal : Error {
  Proposal(ApprovalKind wanted, const std::string& why, json::object asked_for = {})
      : Error(Reason::approval_pending, why), kind(wanted), access(std::move(asked_for)) {}
  ApprovalKind kind;
  json::object access;  // for that kind: `{folders, hosts}`
};

[[noreturn]] inline void ask_for_consent(const std::string& why) { throw Proposal(ApprovalKind::consent, why); }

}  // namespace karsa
