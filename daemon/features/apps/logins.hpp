// Subscription logins. The credentials are the harness's own, in the agent's home; Karsa keeps only whether they work.
#pragma once

#include "api/op.hpp"
#include "features/runs/plan.hpp"

namespace karsa {

// What karsa/agent/exec takes for the harness's login, and the word after it that picks the marked runs' home.
inline constexpr std::string_view kLoginCommand = "/karsa/login";
inline constexpr std::string_view kMarkedHome = "--marked";

void declare_login_ops(Registry& registry);

// A sandbox with the agent's home and the login's hosts, and no shared folder. Throws if its app has no login.
HarnessPlan plan_login(Database& db, const Catalog& catalog, const Placement& standing);
// The hosts in that list of the manifest's `login`.
std::vector<Destination> login_hosts(const Manifest& manifest, std::string_view list);

// Grows with each login. Zero if that home has none that works, or if it was made for another `base_url`.
int64_t login_number(Database& db, const Placement& placement, std::string_view base_url);
// Lets the work that waited for it go on.
void record_login(Transaction& tx, const Placement& placement, std::string_view base_url);
// For a run that is about to end as interrupted, having found that the login with this number does not work.
void hold_for_login(Transaction& tx, const Document& run, std::string_view base_url, int64_t number);
// The hold on its work; empty if it waits for no login.
std::string awaited_login(Database& db, const Document& agent);

// Those of agents that are gone, or that no longer use a login.
std::vector<Document> unused_logins(Database& db, const Catalog& catalog, const ProjectId& project);
void forget_login(Transaction& tx, const Document& login);

}  // namespace karsa
