#include "features/runs/runs.hpp"

#include "features/agents/agents.hpp"
#include "features/runs/turns.hpp"

namespace karsa {
namespace {

struct CancelRun {
  static constexpr OpInfo info{"karsa/run/cancel", Access::people, Mode::write, Base::project,
                               "End a run and everything in its sandbox."};
  Param<std::string> id{"The run."};

  json::value run(Call& call) const {
    const auto target = runs().find(call, *id);
    if (!is_running(target)) fail(Reason::conflict, "{} has already ended: {}", target.id, target["status"].text());
    finish_run(call.tx, RunId(target.id), {RunStatus::cancelled, fmt::format("by {}", call.caller.account->name)});
    return to_json(get_document(call.tx.db, target.id));
  }
};
BOOST_DESCRIBE_STRUCT(CancelRun, (), (id))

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
    if (!call.caller.is_person() && target["user_id"] != call.caller.user.str()) {
      fail(Reason::forbidden, "an agent may read only its own transcripts");
    }
    auto rows =
        call.tx.db.query("SELECT seq, kind, text, created_at FROM transcript WHERE run = ? AND seq > ? ORDER BY seq",
                         {target.id, after->value_or(0)});
    json::array entries;
    for (size_t bytes = 0; bytes < kPageBytes && entries.size() < kPageEntries && rows.next();
         bytes += rows.text(2).size()) {
      entries.push_back(json::object{{"n", rows.integer(0)},
                                     {"kind", rows.text(1)},
                                     {"text", rows.text(2)},
                                     {"at", to_timestamp(Time(Duration(rows.integer(3))))}});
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

  json::value run(Call& call) const {
    if (command->empty()) fail(Reason::invalid, "`command` is empty");
    if (is_paused(call.tx.db, call.project))
      fail(Reason::unavailable, "agents are paused; `karsa resume` lets them work again");
    return insert_plainly(call, {blank_run(find_agent(call, *agent), Trigger::exec), {}});
  }
};
BOOST_DESCRIBE_STRUCT(Exec, (), (agent, command))

}  // namespace

const Collection& runs() {
  static const Collection collection{
      .name = "run",
      .id_prefix = "exec",
      .help = "One turn of an agent, or one command in its sandbox. Read-only.",
      .fields = {
          {.name = "user_id", .help = "The agent.", .stamped = true},
          {.name = "chat_id", .help = "Where it answers.", .stamped = true},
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

Document blank_run(const Document& agent, Trigger trigger) {
  return runs().blank(agent.project,
                      {{"user_id", agent.id},
                       {"trigger", name_of(trigger)},
                       {"status", name_of(RunStatus::running)},
                       {"tokens", json::object{{"input", 0}, {"output", 0}, {"cache_read", 0}, {"cache_write", 0}}}});
}

}  // namespace karsa
