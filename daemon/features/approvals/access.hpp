// Asking for folders and hosts, and what a yes gives. A request is `{folders: [{path, write}], hosts: []}`.
#pragma once

#include "features/approvals/rules.hpp"
#include "features/services.hpp"

namespace karsa {

void declare_access_ops(Registry& registry);

Document ask_for_access(Transaction& tx, const Document& run, const json::object& request,
                        std::string_view reason = "");
// For an agent's update of itself that adds nothing but folders or hosts.
void ask_for_added_access(const Document& before, const Document& after);
// For a blocked connection. It raises no card where a person has said Never, or has too many already.
void ask_for_host(Transaction& tx, const Document& run, const std::string& host);

// Checked, and with `~` as the person's home.
json::object settle_access(Database& db, const UserId& person, JsonView request);
std::vector<SharedFolder> folders_in(const Call& call, JsonView request);
// Once lends it for the card's piece of work; Always also adds it to the agent's own rights.
void grant_access(Call& call, const Document& card, Decision decision);

// The passing event after which no sandbox may keep what was lent.
inline constexpr std::string_view kLoansEnded = "karsa/loan/ended";

void claim_loans(Transaction& tx, const Document& run);
// Ends the loans that the run began with, unless its work goes on after a decision.
void return_loans(Transaction& tx, const Document& run);

}  // namespace karsa
