#include "features/teams/spawning.hpp"

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/agents/people.hpp"
#include "features/agents/rights.hpp"
#include "features/approvals/proposal.hpp"
#include "features/automation/fns.hpp"
#include "features/runs/turns.hpp"
#include "features/services.hpp"
#include "features/teams/addresses.hpp"
#include "features/teams/places.hpp"
#include "features/teams/roster.hpp"
#include "features/teams/supervision.hpp"
#include "features/workspaces/workspaces.hpp"

namespace karsa {
namespace {

constexpr int64_t kMaxLive = 8;
constexpr int64_t kMaxRetired = 50;
constexpr auto kLongestIdle = std::chrono::hours(1);

Condition spawned_in(const ProjectId& project, bool done) {
  return in_collection(project, "user")
      .also({fmt::format("{} IS NOT NULL AND ({} IS 'done') = ?", field_sql("_spawned_by"), field_sql("_state")),
             json::array(1, done ? 1 : 0)});
}

std::optional<Document> task_left_to(Database& db, const Document& agent) {
  return first_document(db, in_collection(agent.project, "task")
                                .also({field_sql("status") + " IN ('ready', 'blocked')", {}})
                                .also(field_is("assignee_id", agent.id)));
}

// A model may give its result as its last words, and never say that it is done.
bool has_lingered(Transaction& tx, const Roster& roster, const Document& agent) {
  if (roster.state_of(agent) != AgentState::idle || task_left_to(tx.db, agent)) return false;
  const auto last =
      list_documents(tx.db, {.where = in_collection(agent.project, "run").also(field_is("user_id", agent.id)),
                             .descending = true,
                             .limit = 1});
  return (last.empty() ? agent["_created_at"] : last.front()["ended_at"]).text() < to_timestamp(tx.now - kLongestIdle);
}

void require_room(const Call& call) {
  if (call.caller.is_person()) return;
  auto live = list_documents(call.tx.db, {spawned_in(call.project, false)});
  auto taken = std::ssize(live);
  if (taken < kMaxLive) return;
  const Roster roster(call.tx, call.project);
  for (auto& agent : live) {
    if (!has_lingered(call.tx, roster, agent)) continue;
    retire(call.tx, agent);
    if (--taken < kMaxLive) return;
  }
  ask_for_consent(fmt::format("The project has {} live spawned agents already.", kMaxLive));
}

// Each has an OS user and a folder, and a project has room for only so many agents.
void delete_long_retired(Call& call) {
  const auto retired = list_documents(call.tx.db, {spawned_in(call.project, true)});
  if (std::ssize(retired) >= kMaxRetired && !std::ranges::contains(call.tx.cause.authors, UserId(retired.front().id)))
    delete_agent(call, retired.front());
}

std::string free_handle(const Call& call, const std::string& role) {
  auto handle = role;
  for (int copy = 2; resolve_document(call.tx.db, users().visible(call), handle); ++copy)
    handle = fmt::format("{}-{}", role.substr(0, 30), copy);
  return handle;
}

// The step, and those that follow its effects, see another project than the call's base names.
json::value run_in(Call& call, const ProjectId& project, const Call::Step& step) {
  Call there{call.tx, call.services, call.caller, project, call.method};
  auto result = step(there);
  call.catch_up = std::move(there.catch_up);
  if (!there.effect) return result;
  return call.then([project, effect = std::move(there.effect)]() -> Call::Step {
    return [project, next_step = effect()](Call& next) { return run_in(next, project, next_step); };
  });
}

struct Spawn {
  static constexpr OpInfo info{
      "karsa/agent/spawn", Access::members, Mode::write, Base::project,
      "Start a teammate on one piece of work, with at most your rights. Its answer wakes you. An agent has to ask "
      "for more than 8 live ones in a project, and for one in another project."};
  Param<std::string> role{
      "Such as reviewer. It becomes the handle, with a number if that is taken, and picks the persona of that name."};
  Param<std::string> task{"What it is to do. It knows nothing else."};
  OptionalParam<std::string> harness{"An installed app; the spawner's by default."};
  OptionalParam<std::string> branch{"The workspace that it works in, made if there is none; the spawner's by default."};
  OptionalParam<std::string> project{"Another project."};

  json::value run(Call& call) const {
    const auto own = get_document(call.tx.db, call.project.str());
    const bool is_elsewhere = *project && **project != own.id && **project != own.slug();
    if (is_elsewhere && !call.caller.is_person()) ask_for_consent("It would work in another project.");
    if (call.caller.user == fn_user_of(call.project))
      ask_for_consent("A fn has no rights of its own to give an agent.");
    return run_in(call, is_elsewhere ? enter_project(call.tx.db, call.caller, **project) : call.project,
                  [this](Call& there) { return prepare(there); });
  }

  // All that can be refused comes before the workspace is made.
  json::value prepare(Call& call) const {
    require_room(call);
    const auto agent = draft(call);
    const auto text = letter_text(*task);
    const auto place = *branch ? workspace_to_be(call, workspace_named()) : workspace_of_caller(call);
    supervise(call, {call.project, {}, place}, text);
    require_leave_to_work_in(call, place);
    if (!*branch) return start(call, agent, place, text);
    return with_workspace(call, workspace_named(), [agent, text](Call& next, const Document& workspace) {
      require_room(next);
      return start(next, agent, WorkspaceId(workspace.id), text);
    });
  }

  std::string workspace_named() const {
    return to_slug(replace_all(branch->value().substr(branch->value().starts_with("karsa/") ? 6 : 0), "/", "-"));
  }

  Document draft(const Call& call) const {
    const auto sender = sender_of(call);
    const auto name = to_slug(*role);
    if (is_one_of(name, {"idle", "karsa"}))
      fail(Reason::invalid, "@{} means something else; choose another role", name);
    auto agent = users().blank(call.project, {{"role", name}, {"_spawned_by", sender.user.str()}});
    const auto& personas = call.services.catalog.personas;
    agent.body = fmt::format(
        "{}\nYou were spawned as the team's {}, for one piece of work. When it is finished, report with `karsa agent "
        "done TEXT`.\n",
        personas.at(personas.contains(name) ? name : "general"), name);
    const auto maker = maker_in(call);
    if (maker) inherit_rights(*maker, agent);
    if (maker && maker->project != call.project) agent.set("wake", nullptr);
    if (*harness) agent.frontmatter["wake"] = wake_of_harness(call);
    default_wake(call, agent);
    if (!maker) settle_rights(call, nullptr, agent);
    stamp_cause(sender.cause, agent);
    return agent;
  }

  json::value wake_of_harness(const Call& call) const {
    const auto app = resolve_document(call.tx.db, in_collection(call.project, "app"), **harness);
    if (!app || !(*app)["enabled"].is_true())
      fail(Reason::not_found, "this project has no enabled app '{}'; `karsa app list` shows those that it has",
           excerpt(**harness, 60));
    return (*app)["wake"].value();
  }

  static json::value start(Call& call, Document agent, const WorkspaceId& place, const std::string& text) {
    delete_long_retired(call);
    agent.frontmatter["_slug"] = free_handle(call, agent["role"].string());
    agent.set("workspace_id", text_or_null(place.str()));
    agent = create_agent(call, std::move(agent));
    auto result = to_json(agent);
    result.as_object()["message_id"] =
        send_letter(call.tx, sender_of(call), {call.project, {agent}, place}, {.text = text}).id;
    return result;
  }
};
BOOST_DESCRIBE_STRUCT(Spawn, (), (role, task, harness, branch, project))

struct Done {
  static constexpr OpInfo info{"karsa/agent/done", Access::agents, Mode::write, Base::project,
                               "For a spawned agent: report to whoever spawned it, and retire."};
  Param<std::string> text{"What was done, and what was not."};

  json::value run(Call& call) const {
    auto me = find_agent(call, call.caller.user.str());
    if (!me["_spawned_by"])
      fail(Reason::invalid, "only a spawned agent retires; your last words in a turn are your report");
    if (is_done(me)) fail(Reason::conflict, "you are done already; end your turn");
    if (const auto left = task_left_to(call.tx.db, me))
      fail(Reason::conflict, "{} is still yours; end your turn to work on it, or hand it on", left->id);
    auto result = report(call, me);
    retire(call.tx, me);
    return result;
  }

  json::value report(Call& call, const Document& me) const {
    auto& db = call.tx.db;
    const auto words = letter_text(*text);
    for (const auto& debt : debts_of(db, call.project, call.caller.user)) {
      if (debt.message["_created_by"] != me["_spawned_by"].text()) continue;
      supervise_answer(call, debt, words);
      return as_sent(db, answer(call.tx, sender_of(call), debt, words));
    }
    auto reader = find_document(db, me["_spawned_by"].text());
    if (!reader || reader->collection != "user" || is_done(*reader))
      reader = get_document(db, person_behind(db, call.project, call.tx.cause).str());
    // The way back to the spawner is open whatever the relay.
    supervise(call, {call.project, {*reader}, workspace_of_caller(call)}, words);
    const Recipients to{
        reader->project ? reader->project : call.project, {*reader}, WorkspaceId((*reader)["workspace_id"].text())};
    return as_sent(db, send_letter(call.tx, sender_of(call), to, {.kind = MessageKind::report, .text = words}));
  }
};
BOOST_DESCRIBE_STRUCT(Done, (), (text))

}  // namespace

void declare_spawning_ops(Registry& registry) {
  registry.add<Spawn>();
  registry.add<Done>();
}

void retire(Transaction& tx, Document& agent) {
  agent.frontmatter["_state"] = name_of(AgentState::done);
  save_document(tx, agent);
  const auto reason = fmt::format("@{} is done", agent.slug());
  close_mailbox(tx, agent.project, UserId(agent.id), reason);
  drop_all_waiting(tx, UserId(agent.id), reason);
}

}  // namespace karsa
