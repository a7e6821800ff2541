#include "features/apps/logins.hpp"

#include "features/agents/agents.hpp"
#include "features/agents/people.hpp"
#include "features/apps/apps.hpp"
#include "features/chat/messages.hpp"
#include "features/notifications/notifications.hpp"
#include "features/runs/queue.hpp"

namespace karsa {
namespace {

constexpr const char* kLogins = "login";

// A home's record, stored or not. Its id is also the hold on what waits for it.
Document login_of(Database& db, const ProjectId& project, std::string_view agent, bool is_marked) {
  const auto* home = is_marked ? "marked" : "usual";
  auto stored =
      first_document(db, in_collection(project, kLogins).also(field_is("user_id", agent)).also(field_is("home", home)));
  return stored ? std::move(*stored)
                : Document{new_id(kLogins), project, kLogins, {{"user_id", agent}, {"home", home}}};
}

void store_login(Transaction& tx, Document& login) {
  login["_rev"] ? save_document(tx, login) : insert_document(tx, login, kKarsaItself);
}

int64_t number_of(const Document& login, std::string_view base_url) {
  return login["base_url"] == base_url && !login["awaited"].is_true() ? login["_rev"].integer() : 0;
}

struct PrepareLogin {
  static constexpr OpInfo info{"karsa/agent/login", Access::people, Mode::read, Base::project,
                               "How to run the subscription login of an agent's harness: give the result's `command` "
                               "to karsa/agent/exec. It can reach only the result's `hosts`, and when it succeeds, "
                               "the work that waited for it goes on."};
  Param<std::string> agent{"The agent. Its app must have the setting `auth` at `login`."};
  OptionalParam<bool> marked{"Log in for its conversations that hold outside text, which have a home of their own."};

  json::value run(Call& call) const {
    const auto plan = plan_login(call.tx.db, call.services.catalog, {.agent = UserId(find_agent(call, *agent).id)});
    json::array command{kLoginCommand};
    if (marked->value_or(false)) command.emplace_back(kMarkedHome);
    return json::object{{"command", command},
                        {"hosts", json::value_from((*plan.manifest)["login"]["hosts"].strings())}};
  }
};
BOOST_DESCRIBE_STRUCT(PrepareLogin, (), (agent, marked))

}  // namespace

void declare_login_ops(Registry& registry) { registry.add<PrepareLogin>(); }

HarnessPlan plan_login(Database& db, const Catalog& catalog, const Placement& standing) {
  const auto agent = get_document(db, standing.agent.str());
  const auto app = app_with_wake(db, agent.project, agent["wake"].text());
  const auto& manifest = manifest_of(db, catalog, app);
  if (!manifest["login"]) fail(Reason::invalid, "@{} runs on {}, which has no login", agent.slug(), app.slug());
  require_enabled(app);
  HarnessPlan plan{.placement = {.project = agent.project, .agent = standing.agent, .is_marked = standing.is_marked},
                   .app = app.slug(),
                   .manifest = &manifest,
                   .config = read_config(manifest, app["config"].object())};
  if (plan.config.auth != Auth::login)
    fail(Reason::invalid, "{0} does not use a login; switch it with `karsa app configure {0} --set auth=login`",
         app.slug());
  plan.placement.limits = limits_of(agent);
  plan.placement.reach.tools = reach_of(db, agent, {}, "").tools;
  plan.placement.reach.network = {.mode = NetworkMode::closed, .familiar = login_hosts(manifest, "hosts")};
  return plan;
}

std::vector<Destination> login_hosts(const Manifest& manifest, std::string_view list) {
  std::vector<Destination> hosts;
  for (const auto& host : manifest["login"][list].strings()) {
    hosts.push_back(parse_destination(host));
    if (hosts.back().port == 0) hosts.back().port = 443;
  }
  return hosts;
}

int64_t login_number(Database& db, const Placement& placement, std::string_view base_url) {
  return number_of(login_of(db, placement.project, placement.agent.str(), placement.is_marked), base_url);
}

void record_login(Transaction& tx, const Placement& placement, std::string_view base_url) {
  if (!find_document(tx.db, placement.agent.str())) return;
  auto login = login_of(tx.db, placement.project, placement.agent.str(), placement.is_marked);
  merge_patch(login.frontmatter, {{"base_url", base_url}, {"awaited", false}});
  store_login(tx, login);
  release_hold(tx, login.id);
}

void hold_for_login(Transaction& tx, const Document& run, std::string_view base_url, int64_t number) {
  const auto agent = get_document(tx.db, run["user_id"].text());
  auto login = login_of(tx.db, run.project, agent.id, false);
  const auto current = number_of(login, base_url);
  const bool is_renewed = current != 0 && current != number;
  // The run's end counts an interruption, which this is not.
  tx.db.execute(
      "UPDATE delivery SET hold = nullif(?, ''), interruptions = interruptions - 1 WHERE agent = ? AND run = ?",
      {is_renewed ? "" : login.id, agent.id, run.id});
  if (is_renewed || login["awaited"].is_true()) return;
  login.frontmatter["awaited"] = true;
  store_login(tx, login);
  notify(tx,
         {.person = owner_of(tx.db, run.project),
          .project = run.project,
          .title = fmt::format(fmt::runtime(number == 0 ? "@{} needs a login" : "The login of @{} has expired"),
                               agent.slug()),
          .body = fmt::format("Its messages and tasks wait, and go on after `karsa agent login @{}`.", agent.slug()),
          .link = link_to(agent),
          .urgency = Urgency::high});
}

std::string awaited_login(Database& db, const Document& agent) {
  const auto login = login_of(db, agent.project, agent.id, false);
  return login["awaited"].is_true() ? login.id : "";
}

std::vector<Document> unused_logins(Database& db, const Catalog& catalog, const ProjectId& project) {
  auto logins = list_documents(db, {in_collection(project, kLogins)});
  std::erase_if(logins, [&](const Document& login) {
    const auto agent = find_document(db, login["user_id"].text());
    if (!agent) return false;
    const auto app = app_with_wake(db, project, (*agent)["wake"].text());
    return read_config(manifest_of(db, catalog, app), app["config"].object()).auth == Auth::login;
  });
  return logins;
}

void forget_login(Transaction& tx, const Document& login) {
  delete_document(tx, login);
  release_hold(tx, login.id);
}

}  // namespace karsa
