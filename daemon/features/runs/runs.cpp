#include "features/runs/runs.hpp"

#include "features/agents/agents.hpp"
#include "features/agents/people.hpp"
#include "features/approvals/access.hpp"
#include "features/audit/audit.hpp"
#include "features/runs/chains.hpp"
#include "features/runs/ending.hpp"
#include "features/runs/queue.hpp"
#include "features/teams/places.hpp"
#include "features/usage/prices.hpp"
#include "features/workspaces/workspaces.hpp"

namespace karsa {
namespace {

struct CancelRun {
  static constexpr OpInfo info{"karsa/run/cancel", Access::people, Mode::write, Base::project,
                               "End a run and everything in its sandbox."};
  Param<std::string> id{"The run."};
  OptionalParam<bool> chain{
      "Also end every run of its chain, and cancel the work that the chain has waiting. The run itself may have "
      "ended."};

  json::value run(Call& call) const {
    const auto target = runs().find(call, *id);
    const auto reason = fmt::format("by {}", call.caller.account->name);
    if (chain->value_or(false)) {
      cancel_chain(call.tx, call.project, cause_of(target).chain, reason);
    } else if (!is_running(target)) {
      fail(Reason::conflict, "{} has already ended: {}", target.id, target["status"].text());
    }
    finish_run(call.tx, RunId(target.id), {RunStatus::cancelled, reason});
    return to_json(get_document(call.tx.db, target.id));
  }
};
BOOST_DESCRIBE_STRUCT(CancelRun, (), (id, chain))

struct ReadLog {
  static constexpr OpInfo info{"karsa/run/log", Access::members, Mode::read, Base::project,
                               "A page of a run's transcript: `{status, entries: [{n, kind, text, at}]}`. "
                               "An empty page means that there is no more yet. An agent can read only its own."};
  Param<std::string> id{"The run."};
  OptionalParam<int64_t> after{"The `n` of the last entry read."};

  json::value run(Call& call) const {
    constexpr size_t kPageBytes = size_t{1} << 20U;
    constexpr size_t kPageEntries = 1000;
    const auto target = runs().find(call, *id);
    // A transcript shows what its agent could read, which may be more than the caller can.
    if (call.caller.is_agent() && target["user_id"] != call.caller.user.str()) {
      fail(Reason::forbidden, "an agent may read only its own transcripts");
    }
    const auto bounds = cause_of(target).authors;
    if (call.caller.is_agent() && std::ranges::any_of(call.tx.cause.authors, [&](const UserId& author) {
          return author != call.caller.user && !std::ranges::contains(bounds, author);
        }))
      fail(Reason::forbidden, "that run had rights which an agent behind this work lacks");
    if (cause_of(target).outside) call.outside_source = "the transcript of a run that had read outside text";
    auto rows =
        call.tx.db.query("SELECT seq, kind, text, created_at FROM transcript WHERE run = ? AND seq > ? ORDER BY seq",
                         {target.id, after->value_or(0)});
    json::array entries;
    for (size_t bytes = 0; bytes < kPageBytes && entries.size() < kPageEntries && rows.next();
         bytes += rows.text(2).size()) {
      entries.push_back(json::object{
          {"n", rows.integer(0)}, {"kind", rows.text(1)}, {"text", rows.text(2)}, {"at", to_timestamp(rows.time(3))}});
    }
    return json::object{{"status", target["status"].value()}, {"entries", std::move(entries)}};
  }
};
BOOST_DESCRIBE_STRUCT(ReadLog, (), (id, after))

struct Exec {
  static constexpr OpInfo info{"karsa/agent/exec", Access::people, Mode::session, Base::project,
                               "Run a command in a new sandbox of an agent's, with its rights but without a model."};
  Param<std::string> agent{"The agent."};
  Param<std::vector<std::string>> command{"The program and its arguments."};
  OptionalParam<std::string> workspace{"Where; by default, where the agent works."};

  json::value run(Call& call) const {
    if (command->empty()) fail(Reason::invalid, "`command` is empty");
    if (is_paused(call.tx.db, call.project))
      fail(Reason::unavailable, "agents are paused; `karsa resume` lets them work again");
    const auto runner = find_agent(call, *agent);
    const auto place = *workspace ? workspaces().find(call, **workspace).id : runner["workspace_id"].string();
    return to_json(begin_run(call.tx, runner, Trigger::exec, call.tx.cause, {{"workspace_id", text_or_null(place)}}));
  }
};
BOOST_DESCRIBE_STRUCT(Exec, (), (agent, command, workspace))

}  // namespace

const Collection& runs() {
  static const Collection collection{
      .name = "run",
      .id_prefix = "exec",
      .help = "One turn of an agent, one command in its sandbox, or one call of a fn. Read-only.",
      .fields = {
          {.name = "user_id", .help = "The agent.", .stamped = true},
          {.name = "chat_id", .help = "Where it answers.", .stamped = true},
          {.name = "task_id", .help = "The task that it works on.", .stamped = true},
          {.name = "workspace_id", .help = "Where it works, if not in the project's folder.", .stamped = true},
          {.name = "changes",
           .type = JsonType::object,
           .help = "What it changed in its folder, in brief; karsa/run/diff has all of it.",
           .stamped = true},
          {.name = "fn_id", .help = "The fn that it calls.", .stamped = true},
          {.name = "subscriber_id", .help = "The subscriber that called the fn.", .stamped = true},
          {.name = "cause",
           .type = JsonType::object,
           .help = "`{chain, hops, run, person, authors, outside}`: the run before it, the person whom it is for, the "
                   "agents whose rights bound it, and the outside mark.",
           .stamped = true},
          {.name = "cost_usd", .type = JsonType::number, .help = "Absent where the price is unknown.", .stamped = true},
          {.name = "context_tokens",
           .type = JsonType::integer,
           .help = "The size of its latest model request.",
           .stamped = true},
          {.name = "over_budget",
           .type = JsonType::boolean,
           .help = "It answers a person although the day's budget was spent.",
           .stamped = true},
          {.name = "_notes",
           .type = JsonType::array,
           .help = "The notes on its task that it was given.",
           .stamped = true},
          {.name = "message_id", .help = "Its line in that chat.", .stamped = true},
          {.name = "trigger", .help = "What started it.", .stamped = true, .choices = names_of<Trigger>()},
          {.name = "status", .help = "Where it stands.", .stamped = true, .choices = names_of<RunStatus>()},
          {.name = "error", .help = "Why it did not complete.", .stamped = true},
          {.name = "model", .help = "The model that it asked for.", .stamped = true},
          {.name = "tokens",
           .type = JsonType::object,
           .help = "`{input, output, cache_read, cache_write}`, as the proxy counted; `input` excludes the cache.",
           .stamped = true},
          {.name = "hosts",
           .type = JsonType::array,
           .help = "The first 100 hosts that it reached; its transcript has all.",
           .stamped = true},
          {.name = "ended_at", .help = "When it ended.", .stamped = true}}};
  return collection;
}

void declare_run_ops(Registry& registry) {
  declare_collection(registry, runs());
  registry.add<CancelRun>();
  registry.add<ReadLog>();
  registry.add<Exec>();
}

Document begin_run(Transaction& tx, const Document& agent, Trigger trigger, Cause cause, json::object fields,
                   std::string id) {
  cause.absorb(agent.frontmatter);
  std::erase(cause.authors, UserId(agent.id));
  extend_chain(tx, agent.project, cause);
  Document run{std::move(id), agent.project, "run", std::move(fields)};
  merge_patch(run.frontmatter, {{"user_id", agent.id},
                                {"trigger", name_of(trigger)},
                                {"status", name_of(RunStatus::running)},
                                {"cause", to_json(cause)},
                                {"tokens", to_json(Tokens{})}});
  claim_loans(tx, run);
  if (run["workspace_id"]) note_worker(tx, run);
  const CauseScope scope(tx, consequence_of(run));
  insert_document(tx, run, person_behind(tx.db, agent.project, cause));
  return run;
}

Cause consequence_of(const Document& run) {
  auto cause = cause_of(run);
  ++cause.hops;
  cause.run = RunId(run.id);
  return cause;
}

std::vector<Document> running_in(Database& db, const ProjectId& project, const Condition& which) {
  return list_documents(db, {in_collection(project, "run")
                                 .also(field_is("status", name_of(RunStatus::running)))
                                 .also(as_afterthought(which))});
}

void mark_run(Transaction& tx, const RunId& id, std::string_view source) {
  auto run = get_document(tx.db, id.str());
  if (cause_of(run).outside) return;
  run.frontmatter["cause"].as_object()["outside"] = true;
  tx.cause.outside = true;
  save_document(tx, run);
  if (run["workspace_id"]) note_worker(tx, run);
  // Its session stays behind, in the home that marked runs do not have.
  tx.db.execute("UPDATE conversation SET outside = 1, session = '' WHERE agent = ? AND thread = ?",
                {run["user_id"].text(), thread_of(run)});
  append_audit(tx, run, {.kind = AuditKind::mark, .detail = std::string(source)});
}

}  // namespace karsa
