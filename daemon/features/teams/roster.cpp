#include "features/teams/roster.hpp"

#include "features/agents/people.hpp"
#include "features/approvals/approvals.hpp"
#include "features/runs/ending.hpp"
#include "features/runs/plan.hpp"
#include "features/runs/prompts.hpp"
#include "features/runs/queue.hpp"
#include "features/skills/skills.hpp"
#include "features/teams/mail.hpp"
#include "features/teams/places.hpp"

namespace karsa {
namespace {

constexpr int64_t kMaxListed = 50;

json::array entries_of(const Call& call, const Roster& roster, const std::vector<Document>& agents) {
  json::array entries;
  for (const auto& agent : agents) entries.emplace_back(roster.entry_of(call, agent));
  return entries;
}

// Without the text, so that looking does not bring the outside mark.
json::object heading_of(Database& db, const Document& message) {
  return {{"id", message.id},
          {"from", sender_name(db, message)},
          {"kind", message["kind"].value()},
          {"at", message["_created_at"].value()}};
}

struct ListAgents {
  static constexpr OpInfo info{
      "karsa/agent/list", Access::members, Mode::read, Base::project,
      "The roster: `{id, handle, role, state, app, workspace, progress, unread, oriented}` for each agent. "
      "`oriented` says whether it has called karsa/agent/ctx."};

  static json::value run(Call& call) {
    return entries_of(call, Roster(call.tx, call.project),
                      list_documents(call.tx.db, {in_collection(call.project, "user")}));
  }
};
BOOST_DESCRIBE_STRUCT(ListAgents, (), ())

struct Context {
  static constexpr OpInfo info{"karsa/agent/ctx", Access::agents, Mode::write, Base::project,
                               "As of now: who you are, where you work, who else is here, your `skills`, what is "
                               "`unread` and which answers you owe."};

  static json::value run(Call& call) {
    auto& db = call.tx.db;
    auto me = find_agent(call, call.caller.user.str());
    if (!me["_oriented"]) {
      me.frontmatter["_oriented"] = true;
      save_document(call.tx, me);
    }
    const auto run = get_document(db, call.caller.run.str());
    const auto project = get_document(db, call.project.str());
    const auto placement = plan_placement(db, standing_of(run));
    const Roster roster(call.tx, call.project);
    auto others = list_documents(db, {in_collection(call.project, "user")});
    std::erase_if(others, [&](const Document& agent) { return agent.id == me.id || is_done(agent); });
    const auto team = entries_of(call, roster, others);

    json::array unread, owed, authors;
    for (const auto& message : unread_mail(db, call.project, call.caller.user, "", kMaxListed))
      unread.emplace_back(heading_of(db, message));
    for (const auto& debt : debts_of(db, call.project, call.caller.user))
      owed.emplace_back(heading_of(db, debt.message));
    for (const JsonView entry : team) std::ranges::copy(entry["_authors"].items(), std::back_inserter(authors));
    auto context = roster.entry_of(call, me);
    const auto here = workspace_of_caller(call);
    context["workspace"] = text_or_null(workspace_name(db, here));
    add_progress(call, here, context);
    std::ranges::copy(JsonView::member(context, "_authors").items(), std::back_inserter(authors));
    context["project"] = project.slug();
    context["directory"] = placement.directory();
    context["chat_id"] = run["chat_id"].value();
    context["task_id"] = run["task_id"].value();
    context["spawned_by"] = me["_spawned_by"] ? json::value(handle_of(db, me["_spawned_by"].text())) : json::value();
    context["team"] = team;
    auto& skills = context["skills"].emplace_array();
    for (const auto& skill : enabled_skills(db, call.project)) skills.emplace_back(skill.slug());
    context["unread"] = std::move(unread);
    context["owed"] = std::move(owed);
    context["_authors"] = std::move(authors);
    return context;
  }
};
BOOST_DESCRIBE_STRUCT(Context, (), ())

struct Stop {
  static constexpr OpInfo info{"karsa/agent/stop", Access::people, Mode::write, Base::project,
                               "Interrupt an agent's runs, and let it start no more. Its messages and tasks wait."};
  Param<std::string> id{"The agent."};

  json::value run(Call& call) const {
    auto agent = find_agent(call, *id);
    agent.frontmatter.emplace("_state", name_of(AgentState::stopped));
    save_document(call.tx, agent);
    for (const auto& run : running_in(call.tx.db, call.project, field_is("user_id", agent.id)))
      finish_run(call.tx, RunId(run.id), {RunStatus::interrupted, "Its agent was stopped."});
    return to_json(agent);
  }
};
BOOST_DESCRIBE_STRUCT(Stop, (), (id))

struct Start {
  static constexpr OpInfo info{"karsa/agent/start", Access::people, Mode::write, Base::project,
                               "Let an agent that is stopped or done work again."};
  Param<std::string> id{"The agent."};

  json::value run(Call& call) const {
    auto agent = find_agent(call, *id);
    agent.set("_state", nullptr);
    save_document(call.tx, agent);
    start_waiting_work(call.tx);
    return to_json(agent);
  }
};
BOOST_DESCRIBE_STRUCT(Start, (), (id))

}  // namespace

void declare_roster_ops(Registry& registry) {
  registry.add<ListAgents>();
  registry.add<Context>();
  registry.add<Stop>();
  registry.add<Start>();
}

Roster::Roster(Transaction& tx, const ProjectId& project) : is_paused_(is_paused(tx.db, project)) {
  auto& db = tx.db;
  for (auto& app : list_documents(db, {in_collection(project, "app")}))
    apps_by_wake_.emplace(app["wake"].string(), app);
  for (const auto& run : running_in(db, project)) {
    if (db.integer("SELECT 1 FROM mail_waiter WHERE run = ?", {run.id}) != 0) {
      listening_.insert(run["user_id"].string());
    } else {
      at_work_[run["user_id"].string()] = WorkspaceId(run["workspace_id"].text());
    }
  }
  for (const auto& card : pending_cards(db, project)) waiting_.insert(card["user_id"].string());
  const auto add = [&](std::set<std::string>& agents, std::string_view condition) {
    for (auto& id : db.strings(
             fmt::format("SELECT id FROM document WHERE project = ? AND collection = 'user' AND ({})", condition),
             {project}))
      agents.insert(std::move(id));
  };
  add(waiting_,
      "EXISTS (SELECT 1 FROM mail WHERE sender = id AND owed) OR EXISTS (SELECT 1 FROM delivery WHERE agent = id AND "
      "hold IS NOT NULL)"
      " OR EXISTS (SELECT 1 FROM queued_task WHERE hold = id)");
  add(woken_,
      "EXISTS (SELECT 1 FROM delivery WHERE agent = id AND run IS NULL AND hold IS NULL)"
      " OR EXISTS (SELECT 1 FROM queued_task WHERE agent = id AND hold IS NULL)");
}

AgentState Roster::state_of(const Document& agent) const {
  if (const auto rest = enum_named<AgentState>(agent["_state"].text())) return *rest;
  if (at_work_.contains(agent.id)) return AgentState::working;
  if (listening_.contains(agent.id)) return AgentState::waiting;
  if (is_paused_ || !apps_by_wake_.at(agent["wake"].string())["enabled"].is_true()) return AgentState::stopped;
  if (woken_.contains(agent.id)) return AgentState::starting;
  return waiting_.contains(agent.id) ? AgentState::waiting : AgentState::idle;
}

json::object Roster::entry_of(const Call& call, const Document& agent) const {
  const auto place = at_work_.contains(agent.id) ? at_work_.at(agent.id) : WorkspaceId(agent["workspace_id"].text());
  json::object entry{{"id", agent.id},
                     {"handle", agent.slug()},
                     {"role", agent["role"].value()},
                     {"state", name_of(state_of(agent))},
                     {"app", apps_by_wake_.at(agent["wake"].string()).slug()},
                     {"workspace", text_or_null(workspace_name(call.tx.db, place))},
                     {"unread", count_unread(call.tx.db, UserId(agent.id))},
                     {"oriented", agent["_oriented"].is_true()}};
  add_progress(call, place, entry);
  return entry;
}

}  // namespace karsa
