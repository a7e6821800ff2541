// karsa access …, and the commands with which a guest drives agents.
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

json::array listed_with_commas(const Invocation& invocation, std::string_view option) {
  json::array items;
  for (const auto& given : invocation.values(option)) {
    for (const auto item : split(given, ',')) items.emplace_back(item);
  }
  return items;
}

int grant(Invocation& invocation) {
  if (!invocation.has("--project")) throw UsageError("name its projects, as in --project shop or --project shop,docs");
  const auto made =
      invocation.call_server("karsa/access/grant", {{"name", invocation.value("--name")},
                                                    {"projects", listed_with_commas(invocation, "--project")},
                                                    {"scopes", listed_with_commas(invocation, "--scope")},
                                                    {"expires_in_hours", invocation.decimal("--expires-in-hours")},
                                                    {"max_live_runs", invocation.number("--max-live-runs")}});
  if (invocation.printed_json(made)) return 0;
  warn(fmt::format("{} lasts until {}. Its token is shown only this once; the guest sets it as KARSA_TOKEN.",
                   JsonView(made)["id"].text(), JsonView(made)["expires_at"].text()));
  say(JsonView(made)["token"].text());
  return 0;
}

int list(Invocation& invocation) {
  return print_list(invocation, invocation.call_server("karsa/access/list"),
                    {"GRANT", "NAME", "STATUS", "PROJECTS", "SCOPES", "EXPIRES"}, [](JsonView one) -> Row {
                      return {one["id"].string(),
                              one["name"].string(),
                              one["status"].string(),
                              joined(one["projects"].strings(), ","),
                              one["scopes"].items().empty() ? "channels only" : joined(one["scopes"].strings(), ","),
                              one["expires_at"].string()};
                    });
}

int revoke(Invocation& invocation) {
  return invocation.report(invocation.call_server("karsa/access/revoke", {{"id", invocation.value("GRANT")}}),
                           "Revoked, with all the work that it had queued or running.");
}

int start_run(Invocation& invocation) {
  const auto task = invocation.call("karsa/run/start", {{"task", text_argument(invocation.value("--task"))},
                                                        {"agent", invocation.param("--agent")},
                                                        {"workspace", invocation.param("--workspace")}});
  const auto run = JsonView(task)["frontmatter"]["_run_id"];
  return invocation.report(task, run ? fmt::format("Started {}, for {}.", run.text(), JsonView(task)["id"].text())
                                     : fmt::format("Queued as {0}; `karsa task why {0}` says what it waits for.",
                                                   JsonView(task)["id"].text()));
}

int restart(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/agent/restart", {{"id", invocation.value("AGENT")}}), "Restarted.");
}

int await_event(Invocation& invocation) {
  const auto event = invocation.call("karsa/event/wait", {{"kind", invocation.value("--kind")},
                                                          {"after", invocation.number("--after")},
                                                          {"seconds", invocation.number_or("--timeout", 3600)}});
  const JsonView found(event);
  invocation.report(event,
                    found ? joined({text_of(found["cursor"]), found["type"].string(), text_of(found["payload"])}, "  ")
                          : "None came in time.");
  return found ? 0 : 1;
}

}  // namespace

Commands access_commands() {
  return {{"access", "Tokens for guests: agents and programs that run elsewhere"},
          {"access grant",
           "Make a token for the projects that --project names, with commas between several",
           {{"--name", required, "What its work is attributed to, such as ci"},
            {"--scope", repeated, "observe, dispatch, control or review"},
            {"--expires-in-hours", required, "Up to a year"},
            {"--max-live-runs", optional, "How many runs its work may have at once; 2 by default"}},
           grant},
          {"access list", "List your grants", {}, list},
          {"access revoke",
           "End a grant, and the work that it has queued or running",
           {{"GRANT", required, "Its id or name"}},
           revoke},
          {"run start",
           "Have an agent work on something now",
           {{"--task", required, "The instructions, or a task's id; - reads standard input"},
            {"--agent", optional, "The default worker by default"},
            {"--workspace", optional, "Where; made if there is none"}},
           start_run},
          {"agent restart",
           "Interrupt an agent, and take up its work in new sandboxes",
           {{"AGENT", required, "Its handle"}},
           restart},
          {"event", "Waiting for an event; `karsa events` lists them"},
          {"event wait",
           "Wait for the project's next event of a kind, and print it; 1 if none comes",
           {{"--kind", required, "Such as agent.waiting, run.finished or task.finished"},
            {"--after", optional, "A cursor, as from `karsa status --json`"},
            {"--timeout", optional, "In seconds; 3,600 by default, and at most"}},
           await_event}};
}

}  // namespace karsa::cli
