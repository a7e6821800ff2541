#include "features/agents/agents.hpp"

#include <fmt/format.h>
#include <ranges>

#include "base/file_content.hpp"
#include "base/text.hpp"
#include "features/agents/folders.hpp"
#include "features/agents/rights.hpp"
#include "features/approvals/access.hpp"
#include "features/approvals/proposal.hpp"
#include "features/apps/apps.hpp"
#include "features/automation/fns.hpp"
#include "features/automation/subscribers.hpp"
#include "features/chores/chores.hpp"
#include "features/collections/defaults.hpp"
#include "features/connections/connections.hpp"
#include "features/projects/system.hpp"
#include "features/runs/chains.hpp"
#include "features/runs/ending.hpp"
#include "features/runs/queue.hpp"
#include "features/secrets/secrets.hpp"
#include "features/tasks/progress.hpp"
#include "features/teams/places.hpp"
#include "features/time/zone.hpp"

namespace karsa {
namespace {

constexpr int64_t kMaxAgentsPerProject = 1000;

Condition visible(const Call& call) {
  return {
      "collection = 'user' AND (project = ? OR (project = '' AND id IN (SELECT person FROM member WHERE project = ?)))",
      {call.project.str(), call.project.str()}};
}

void require_agent(const Document& user) {
  if (user["kind"] != name_of(UserType::agent)) fail(Reason::invalid, "@{} is a person, not an agent", user.slug());
}

void check_handle(const Call& call, const Document& agent) {
  if (!agent["_slug"]) fail(Reason::invalid, "an agent needs a handle, in `_slug`");
  if (agent.slug() == "karsa") fail(Reason::invalid, "Karsa's own notices bear that name; choose another handle");
  const auto other = resolve_document(call.tx.db, visible(call), agent.slug());
  if (other && other->id != agent.id) fail(Reason::conflict, "@{} exists already; choose another handle", agent.slug());
}

void settle_timezone(Document& user) {
  if (user["timezone"]) user.frontmatter["timezone"] = Zone::named(user["timezone"].text()).name();
}

// A template is copied, so that the persona can be edited and no upgrade changes it.
void settle_persona(const Call& call, Document& agent, std::string_view earlier = "") {
  const bool is_given = agent.body != earlier;
  if (is_given) agent.body = with_plain_lines(agent.body);
  if (!agent["template"]) return;
  const auto& personas = call.services.catalog.personas;
  const auto shipped = personas.find(to_lower(trim(agent["template"].text())));
  if (shipped == personas.end())
    fail(Reason::not_found, "there is no template '{}'; there are {}", excerpt(agent["template"].text(), 60),
         fmt::join(std::views::keys(personas), ", "));
  agent.body = is_given ? fmt::format("{}\n{}", shipped->second, agent.body) : shipped->second;
  agent.set("template", nullptr);
}

json::value create(Call& call, Draft draft) {
  auto& agent = draft.document;
  if (agent["kind"] == name_of(UserType::person)) {
    fail(Reason::invalid, "people are not created here; they come from the server's group karsa");
  }
  if (call.caller.user == fn_user_of(call.project)) ask_for_consent("A fn has no rights of its own to give an agent.");
  settle_timezone(agent);
  settle_persona(call, agent);
  const auto maker = maker_in(call);
  if (maker) inherit_rights(*maker, agent);
  agent.set("workspace_id", text_or_null(workspace_of_caller(call).str()));
  default_wake(call, agent);
  const auto folders = settle_rights(call, maker ? &*maker : nullptr, agent);
  return try_folders_then(call, folders, [agent](Call& next) { return to_json(create_agent(next, agent)); });
}

json::value update_person(Call& call, const Document& before, Draft draft) {
  if (before.id != call.caller.user.str())
    fail(Reason::forbidden, "only @{} can change their own record", before.slug());
  require_same(before, draft.document,
               {"_slug", "template", "wake", "concurrency_limit", "limits", "network", "file_access", "tools", "policy",
                "budget"});
  return save_plainly(call, before, std::move(draft));
}

json::value update(Call& call, const Document& before, Draft draft) {
  require_same(before, draft.document, {"kind"});
  settle_timezone(draft.document);
  if (before["kind"] == name_of(UserType::person)) return update_person(call, before, std::move(draft));
  settle_persona(call, draft.document, before.body);
  if (before.id == call.caller.user.str()) ask_for_added_access(before, draft.document);
  require_creator_or_consent(call, before);
  const auto folders = settle_rights(call, &before, draft.document);
  return try_folders_then(call, folders, [before, agent = std::move(draft.document)](Call& next) mutable {
    require_unchanged_since(next, before);
    check_handle(next, agent);
    if (runs_commands(next.tx.db, agent)) vacate_roles(next.tx, agent);
    save_document(next.tx, agent);
    align_subscribers(next.tx, agent);
    release_hold(next.tx, agent.id);
    if (differs(before, agent, "_slug") || before.body != agent.body) add_chore(next, ChoreKind::agent, agent);
    return to_json(agent);
  });
}

json::value remove(Call& call, const Document& agent) {
  require_agent(agent);
  require_creator_or_consent(call, agent);
  if (std::ranges::contains(call.tx.cause.authors, UserId(agent.id)))
    ask_for_consent("That agent is behind this work, and its rights bound it.");
  delete_agent(call, agent);
  return to_json(agent);
}

struct AgentTemplates {
  static constexpr OpInfo info{"karsa/agent/templates", Access::members, Mode::read, Base::server,
                               "The shipped personas."};

  static json::value run(Call& call) {
    json::array templates;
    for (const auto& [id, text] : call.services.catalog.personas)
      templates.push_back(json::object{{"id", id}, {"body", text}});
    return templates;
  }
};
BOOST_DESCRIBE_STRUCT(AgentTemplates, (), ())

std::vector<Field> user_fields() {
  std::vector<Field> fields{
      {.name = "_slug", .help = "The handle, without its @."},
      {.name = "name", .help = "The name shown; the handle by default."},
      {.name = "kind", .help = "Only agents can be created.", .choices = names_of<UserType>()},
      {.name = "template",
       .help = "One of karsa/agent/templates. It becomes the persona, before any `body` of the same call, and is not "
               "stored."},
      {.name = "timezone",
       .help = "An IANA name. Without it, the one that the person's CLI reports; for an agent, that of the person whom "
               "it works for."},
      {.name = "workspace_id",
       .help = "Where an agent works, if not in the project's folder; karsa/workspace/join sets it.",
       .stamped = true},
      {.name = "role", .help = "What a spawned agent was started as.", .stamped = true},
      {.name = "_spawned_by", .help = "Who spawned it.", .stamped = true},
      {.name = "_state", .help = "`stopped` or `done`; karsa/agent/list has the other states.", .stamped = true},
      {.name = "_oriented", .type = JsonType::boolean, .help = "It has called karsa/agent/ctx.", .stamped = true},
      {.name = "_reported_timezone", .help = "What a person's CLI last reported.", .stamped = true},
      {.name = "_home", .help = "A person's home folder.", .stamped = true},
      {.name = "_personal_folders",
       .type = JsonType::array,
       .help = "What a person has agreed that `file_access.auto` opens.",
       .stamped = true},
      {.name = "_os_user", .help = "The OS user that an agent runs as.", .stamped = true},
      {.name = "_login", .help = "A person's login name.", .stamped = true},
      {.name = "_uid", .type = JsonType::integer, .help = "A person's uid on the server.", .stamped = true},
      {.name = "_project", .help = "The project that a person last added or chose.", .stamped = true}};
  std::ranges::move(rights_fields(), std::back_inserter(fields));
  return fields;
}

}  // namespace

const Collection& users() {
  static const Collection collection{.name = "user",
                                     .id_prefix = "user",
                                     .help = "A person or an agent. An agent's body is its persona.",
                                     .fields = user_fields(),
                                     .visible = visible,
                                     .create = create,
                                     .update = update,
                                     .remove = remove};
  return collection;
}

void declare_user_ops(Registry& registry) {
  declare_collection(registry, users());
  registry.add<AgentTemplates>();
  declare_agent_file_ops(registry);
}

Document find_agent(const Call& call, std::string_view reference) {
  auto agent = users().find(call, reference);
  require_agent(agent);
  return agent;
}

std::optional<Document> maker_in(const Call& call) {
  auto& db = call.tx.db;
  if (!call.caller.is_person()) return get_document(db, call.caller.user.str());
  if (!call.caller.approval) return std::nullopt;
  const auto asker = get_document(db, call.caller.approval.str())["user_id"].string();
  return asker == fn_user_of(call.project).str() ? std::nullopt : find_document(db, asker);
}

void inherit_rights(const Document& maker, Document& agent) {
  for (const auto& field : rights_fields()) {
    if (!agent[field.name]) agent.set(field.name, maker[field.name].value());
  }
}

void default_wake(const Call& call, Document& agent) {
  if (agent["wake"]) return;
  const auto model = holder_of(call.tx.db, call.project, kDefaultResponder);
  if (!model) fail(Reason::invalid, "say which app runs this agent: `--app APP`, or `wake` from karsa/app/check");
  agent.frontmatter["wake"] = get_document(call.tx.db, model.str())["wake"].value();
}

Document create_agent(Call& call, Document agent) {
  check_handle(call, agent);
  if (call.tx.db.integer("SELECT count(*) FROM document WHERE project = ? AND collection = 'user'", {call.project}) >=
      kMaxAgentsPerProject) {
    fail(Reason::too_large, "a project has at most {} agents; delete some first", kMaxAgentsPerProject);
  }
  agent.frontmatter["kind"] = name_of(UserType::agent);
  agent.frontmatter["_os_user"] = os_user_of(UserId(agent.id));
  if (!agent["name"]) agent.frontmatter["name"] = agent.slug();
  if (agent.body.empty() && !runs_commands(call.tx.db, agent))
    agent.body = call.services.catalog.personas.at(is_system(get_document(call.tx.db, call.project.str())) ? "system"
                                                                                                           : "general");
  insert_document(call.tx, agent, call.caller.user);
  align_subscribers(call.tx, agent);
  add_chore(call, ChoreKind::agent, agent);
  return agent;
}

void delete_agent(Call& call, const Document& agent) {
  delete_fns_of(call.tx, agent);
  drop_agents_work(call.tx, agent);
  vacate_roles(call.tx, agent);
  for (const auto* collection : {"memory", "rule", "connection"}) {
    for (const auto& its :
         list_documents(call.tx.db, {in_collection(agent.project, collection).also(field_is("user_id", agent.id))}))
      delete_document(call.tx, its);
  }
  drop_from_connections(call.tx, agent);
  delete_secrets_of(call, UserId(agent.id));

  block_tasks_of(call.tx, agent);
  delete_subscribers(call.tx, agent);
  delete_document(call.tx, agent);
  judge_chains_again(call.tx, agent.project);
  add_chore(call, ChoreKind::agent, agent);
}

bool runs_commands(Database& db, const Document& agent) {
  return agent["wake"] && app_with_wake(db, agent.project, agent["wake"].text())["harness"] == name_of(Harness::shell);
}

std::string os_user_of(const UserId& agent) { return std::string(kAgentUserPrefix) + agent.str(); }

json::value try_folders_then(Call& call, const std::vector<SharedFolder>& folders, Call::Step write) {
  if (folders.empty()) return write(call);
  return call.then([&host = call.services.host, folders, write = std::move(write)] {
    host.try_folders(folders);
    return write;
  });
}

}  // namespace karsa
