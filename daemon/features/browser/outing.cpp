#include "features/browser/outing.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "features/agents/people.hpp"
#include "features/agents/reach.hpp"
#include "features/approvals/access.hpp"
#include "features/approvals/approvals.hpp"
#include "features/apps/apps.hpp"
#include "features/runs/report.hpp"

namespace karsa {
namespace {

constexpr auto kLongestWait = std::chrono::hours(24);
constexpr size_t kMaxNamedHosts = 16;

bool has_it(const Document& app, const Document& party) {
  const auto named = replace_all(replace_all(to_lower(app["config"]["agents"].text()), ",", " "), "@", " ");
  return trim(named).empty() || std::ranges::contains(split(named, ' '), party.slug());
}

Document browser_app(const Call& call, const std::vector<Document>& parties) {
  auto found = list_documents(call.tx.db, {in_collection(call.project, "app")});
  std::erase_if(found, [&](const Document& app) {
    return !app["enabled"].is_true() || manifest_of(call, app)["connector"]["kind"] != name_of(ConnectorKind::browser);
  });
  if (found.empty())
    fail(Reason::unavailable, "this project has no browser; a person adds it with `karsa app install browser`");
  for (const auto& app : found) {
    if (std::ranges::all_of(parties, [&](const Document& party) { return has_it(app, party); })) return app;
  }
  fail(Reason::forbidden,
       "the browser is only for {}, and not for work that other agents hand on; a person changes that with `karsa app "
       "configure {} --set agents=…`",
       found.front()["config"]["agents"].text(), found.front().slug());
}

bool can_ask_for(const NetworkPolicy& network, const Destination& host) {
  return network.mode == NetworkMode::ask && !network.may_look_up(host) && !host.is_loopback() &&
         classify_address(host.host) != AddressKind::internal;
}

std::string how_to_open(Database& db, const Outing& outing, std::string_view host) {
  return fmt::format(
      "A person can open it with `karsa {} --allow {}`.",
      outing.run["fn_id"] ? "fn network" : "agent network " + handle_of(db, outing.run["user_id"].text()), host);
}

// Null where every public host is open.
json::value hosts_for_pages(const NetworkPolicy& network) {
  if (network.mode == NetworkMode::open) return nullptr;
  json::array hosts;
  for (const auto* rules : {&network.allow, &network.familiar}) {
    for (const auto& rule : *rules) hosts.emplace_back(rule.text());
  }
  return hosts;
}

// The page that the agent wanted raises a card. Its parts do not, or each tracker would.
void explain_blocks(Call& call, const Outing& outing, AgentsBrowser::Reply& reply, json::array& notes) {
  const auto run = get_document(call.tx.db, outing.run.id);
  RunReport refused;
  for (const auto& host : JsonView::member(reply.result, "closed_frames").strings()) refused.blocked[host] = 1;
  if (const auto wanted = JsonView::member(reply.result, "closed_page").string(); !wanted.empty()) {
    refused.blocked[wanted] = 1;
    const bool asks = can_ask_for(outing.network, parse_destination(wanted));
    if (asks) ask_for_host(call.tx, run, wanted);
    notes.emplace_back(fmt::format(
        "Karsa blocked the way to {}. {}", wanted,
        asks ? "It needs a person's yes, which Karsa asks for unless they have said Never. End your turn to hear."
             : how_to_open(call.tx.db, outing, wanted)));
    reply.blocked.erase(wanted);
  }
  record_report(call.tx, RunId(run.id), refused);
  for (const auto& host : JsonView::member(reply.result, "closed_frames").strings()) reply.blocked[host] = 1;
  std::vector<std::string> hosts;
  for (const auto& [host, times] : reply.blocked) {
    if (hosts.size() < kMaxNamedHosts) hosts.push_back(host);
  }
  if (hosts.empty()) return;
  notes.emplace_back(fmt::format("Karsa blocked what the page wanted from {}. {}", fmt::join(hosts, ", "),
                                 can_ask_for(outing.network, parse_destination(hosts.front()))
                                     ? "If it needs them, ask with karsa/agent/request-access, and open it again."
                                     : how_to_open(call.tx.db, outing, hosts.front())));
}

}  // namespace

AgentsBrowser::AgentsBrowser(const Call& call) : connectors_(call.services.connectors) {
  if (!call.caller.is_agent())
    fail(Reason::forbidden, "only an agent has a browser; to try it, use `karsa agent exec @AGENT -- karsa call …`");
  auto& db = call.tx.db;
  const auto agent = get_document(db, call.caller.user.str());
  outing_.run = get_document(db, call.caller.run.str());
  outing_.began_at = call.tx.now;
  const auto thread = thread_of(outing_.run);
  auto cause = call.tx.cause;
  outing_.network = reach_of(db, agent, cause, thread).network;
  outing_.is_narrowed_by_mark =
      std::exchange(cause.outside, false) && reach_of(db, agent, cause, thread).network.mode == NetworkMode::open;
  // A reset begins another conversation, which must not inherit this one's logins.
  const auto since = db.integer("SELECT began_at FROM conversation WHERE agent = ? AND thread = ?", {agent.id, thread});
  plan_ = {.kind = ConnectorKind::browser,
           .project = call.project,
           .app = browser_app(call, parties_of(db, agent, cause)).id,
           .key = fmt::format("{}/{}/{}", agent.id, thread, since),
           .source = kWebSource};
}

void AgentsBrowser::head_for(Call& call, const Destination& host) const {
  const auto& network = outing_.network;
  if (can_ask_for(network, host))
    throw Proposal(ApprovalKind::access, host.text() + " needs a person's yes",
                   {{"hosts", json::array(1, json::value(host.text()))}});
  const auto address = host.is_loopback() ? AddressKind::loopback : classify_address(host.host);
  if (!network.may_dial(host, address == AddressKind::not_an_address ? AddressKind::public_host : address))
    fail(Reason::forbidden, "Karsa blocked {}: this agent's network policy does not open it. {}", host.text(),
         how_to_open(call.tx.db, outing_, host.text()));
  if (!call.tx.cause.outside) remember_host(call.tx, call.project, host.text());
}

AgentsBrowser::Reply AgentsBrowser::ask(ConnectorCall question) const {
  question.outing = std::make_shared<Outing>(outing_);
  question.params["page_hosts"] = hosts_for_pages(outing_.network);
  const auto result = connectors_.ask(plan_, question);
  // Thrown from here, it gives no outside mark.
  if (JsonView(result)["is_closed"])
    fail(Reason::conflict,
         "no page is open, or the browser has since been closed. Nothing was done; begin with karsa/browser/open.");
  return {JsonView(result).object(), question.outing->reached, question.outing->blocked};
}

json::value AgentsBrowser::show(Call& call, ConnectorCall question) const {
  call.is_unrepeatable = question.acts;
  const bool was_named = question.tool == "open" && !call.tx.cause.outside;
  const bool has_waited = question.tool == "act" && call.caller.approval;
  return call.then([self = *this, question = std::move(question), was_named, has_waited]() -> Call::Step {
    // A call of its own, so that the click starts on a new connection: Chromium repeats a POST that fails on an old
    // one.
    if (has_waited) self.ask({.tool = "inspect", .params = question.params});
    return [self, was_named, reply = self.ask(question)](Call& next) { return self.present(next, reply, was_named); };
  });
}

json::value AgentsBrowser::present(Call& call, Reply reply, bool was_named) const {
  call.outside_source = kWebSource;
  // Where the address that an unmarked run named has led it, as from example.com to www.example.com.
  if (const auto arrived = JsonView::member(reply.result, "host").string();
      was_named && reply.reached.contains(arrived))
    remember_host(call.tx, call.project, arrived);
  const auto given = JsonView::member(reply.result, "notes").items();
  json::array notes(given.begin(), given.end());
  explain_blocks(call, outing_, reply, notes);
  for (const auto* own : {"host", "closed_page", "closed_frames", "notes"}) reply.result.erase(own);
  if (!notes.empty()) reply.result["notes"] = std::move(notes);
  return std::move(reply.result);
}

void record_outing(Transaction& tx, const Outing& outing) {
  if (!find_document(tx.db, outing.run.id)) return;
  // First, so that no host which a page chose counts as one that an unmarked run has used.
  mark_run(tx, RunId(outing.run.id), kWebSource);
  record_report(tx, RunId(outing.run.id), {.connections = outing.reached, .blocked = outing.blocked});
}

bool waits_for_a_person(Transaction& tx, const Outing& outing) {
  const auto& run = outing.run;
  return tx.now < outing.began_at + kLongestWait &&
         std::ranges::any_of(
             pending_cards(tx.db, run.project, field_is("user_id", run["user_id"].text())),
             [&](const Document& card) { return thread_of(card) == thread_of(run); });
}

}  // namespace karsa
