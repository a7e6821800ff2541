// What a program that drives agents from elsewhere needs beside the usual ops.
#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/automation/events.hpp"
#include "features/automation/matching.hpp"
#include "features/guests/grants.hpp"
#include "features/ops.hpp"

namespace karsa {
namespace {

constexpr int64_t kLongestWaitSeconds = 3600;

json::value run_op(Call& call, std::string_view method, const json::object& params) {
  return all_ops().find(method).run(call, params);
}

struct StartRun {
  static constexpr OpInfo info{"karsa/run/start", Access::members, Mode::write, Base::project,
                               "Have an agent work on something now. Gives the task, whose `_run_id` is the run, "
                               "unless it has to wait for a place."};
  Param<std::string> task{"The instructions, or the id of a task that is not under way."};
  OptionalParam<std::string> agent{"The default worker by default."};
  OptionalParam<std::string> workspace{"Where; made if there is none."};

  json::value run(Call& call) const {
    json::object fields{{"status", "ready"}};
    if (*agent) fields["assignee_id"] = **agent;
    if (*workspace) fields["workspace"] = **workspace;
    const auto text = trim(without_bom(*task));
    if (text.starts_with("task_") && !text.contains(' '))
      return run_op(call, "karsa/task/update", {{"id", text}, {"patch", fields}});
    if (text.empty()) fail(Reason::invalid, "`task` is empty");
    fields["title"] = excerpt(text, 120);
    return run_op(call, "karsa/task/create", {{"frontmatter", fields}, {"body", text}});
  }
};
BOOST_DESCRIBE_STRUCT(StartRun, (), (task, agent, workspace))

struct Restart {
  static constexpr OpInfo info{"karsa/agent/restart", Access::people, Mode::write, Base::project,
                               "Stop an agent and start it again. Its work is taken up in new sandboxes."};
  Param<std::string> id{"The agent."};

  json::value run(Call& call) const {
    run_op(call, "karsa/agent/stop", {{"id", *id}});
    return run_op(call, "karsa/agent/start", {{"id", *id}});
  }
};
BOOST_DESCRIBE_STRUCT(Restart, (), (id))

struct AwaitEvent {
  static constexpr OpInfo info{"karsa/event/wait", Access::members, Mode::write, Base::project,
                               "The project's next event of a kind, or null when the time is up."};
  Param<std::string> kind{
      "Such as agent.waiting, run.finished or task.finished; or a type or prefix, as for karsa/event/list."};
  OptionalParam<int64_t> after{"A cursor, so that none is missed; from now on by default."};
  OptionalParam<int64_t> seconds{"1 to 3,600; 50 by default."};

  json::value run(Call& call) const {
    const std::chrono::seconds patience(seconds->value_or(50));
    if (patience.count() < 1 || patience.count() > kLongestWaitSeconds)
      fail(Reason::invalid, "`seconds` is 1 to {}", kLongestWaitSeconds);
    const auto pattern = kind->contains('/') || *kind == "*" ? *kind : "karsa/" + replace_all(*kind, ".", "/");
    if (pattern != *kind && !all_ops().has_family(split(pattern, '/').at(1)))
      fail(Reason::invalid, "there is no kind '{}'; `karsa events types` lists karsa/A/B, which is A.B here",
           excerpt(*kind, 60));
    const json::object listing{
        {"type", pattern}, {"after", after->value_or(static_cast<int64_t>(latest_cursor(call.tx.db)))}, {"limit", 1}};
    const Call::Step first = [listing](Call& now) {
      const auto events = run_op(now, "karsa/event/list", listing);
      return events.as_array().empty() ? json::value() : events.at(0);
    };
    if (auto event = first(call); !event.is_null()) return event;
    const auto is_news = [pattern, project = call.project, caller = call.caller](const Event& event) {
      return is_end_of(caller.user, event) || (event.project == project && event.cursor != Cursor{} &&
                                               type_fits(pattern, event.type) && !is_hidden_from(caller, event));
    };
    return call.wait_for({is_news, patience, first});
  }
};
BOOST_DESCRIBE_STRUCT(AwaitEvent, (), (kind, after, seconds))

}  // namespace

void declare_guest_ops(Registry& registry) {
  declare_grant_ops(registry);
  registry.add<StartRun>();
  registry.add<Restart>();
  registry.add<AwaitEvent>();
}

}  // namespace karsa
