// Cards: whatever waits for a person's word, from being raised to the agent's hearing of the outcome.
#pragma once

#include "features/approvals/proposal.hpp"
#include "features/collections/collection.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(ApprovalStatus, pending, rejected, expired, executing, done, failed, uncertain)

// The event for an agent that has come to wait for a person or for an answer.
inline constexpr std::string_view kAgentWaits = "karsa/agent/waiting";

struct Card {
  ApprovalKind kind;
  json::object params;
  std::string wish;     // completes "@agent ...", in Karsa's words alone
  std::string details;  // any other words in it have been through `set_off`
  json::object fields;
};

// For a call that is stored, and carried out once it is approved.
Card card_for_call(ApprovalKind kind, std::string_view method, const Action& action, const json::object& params,
                   std::string why);

const Collection& approvals();
ApprovalKind kind_of_card(const Document& card);
// With the params of a held message, as a person sees it.
Document unsealed(Database& db, Document card);

// `asker` is a run, or an agent that has none. The same request, while it is pending, stays one card.
Document raise_card(Transaction& tx, const Document& asker, Card card);
// Set off from Karsa's own lines, so that it cannot pass for one.
std::string set_off(std::string_view text);
inline constexpr std::string_view kSetOff = "  | ";
// Whether its body leaves out the end of a text that was set off.
bool is_cut_short(const Document& card);
// Its agent is told the outcome. Without an answer, the others just stay as they are.
bool is_about_a_run(const Document& card);
// What an agent is told when its card has been raised.
std::string nothing_happened_yet(const Document& card);

std::vector<Document> pending_cards(Database& db, const ProjectId& project, const Condition& which = {});
// Whether this call, from the run's chat or task, is waiting for a person or being carried out.
bool is_on_a_card(Database& db, const Document& run, std::string_view method, const json::object& params);
// Whether the run's work goes on after a decision.
bool waits_for_decision(Database& db, const Document& run);

struct Closing {
  ApprovalStatus status;
  std::string text;    // for the agent, in Karsa's words and the decider's
  std::string result;  // of a call, or an error that quotes outside text
  bool is_outside = false;
};

void close_card(Transaction& tx, Document card, const Closing& closing);
// Nobody is woken.
void withdraw_cards(Transaction& tx, const ProjectId& project, const Condition& which);
void expire_approval(Transaction& tx, const ApprovalId& id);
// At start-up, for the calls that were being carried out.
void recover_approvals(Transaction& tx);

}  // namespace karsa
