// karsa agent ctx, spawn, handoff and the like.
#include "cli/commands/team.hpp"

#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

std::string heading_line(JsonView heading) {
  return fmt::format("{}  {} from {}, {}", heading["id"].text(), heading["kind"].text(), heading["from"].text(),
                     age_of(heading["at"]));
}

std::string teammate_line(JsonView agent) {
  return joined({"@" + agent["handle"].string(), agent["state"].string(), agent["app"].string(),
                 agent["workspace"] ? "in " + agent["workspace"].string() : "", agent["progress"]["text"].string()},
                "  ");
}

int context(Invocation& invocation) {
  const auto result = invocation.call("karsa/agent/ctx");
  if (invocation.printed_json(result)) return 0;
  const JsonView me(result);
  const auto or_else = [](std::string text, const char* otherwise) { return text.empty() ? otherwise : text; };
  print_fields({{"you", joined({"@" + me["handle"].string(), me["id"].string(), "on " + me["app"].string(),
                                me["state"].string()})},
                {"spawned by", me["spawned_by"].string()},
                {"project", me["project"].string()},
                {"workspace", me["workspace"].string()},
                {"directory", me["directory"].string()},
                {"task", me["task_id"].string()},
                {"progress", me["progress"]["text"].string()},
                {"team", or_else(lines_of(me["team"], teammate_line), "nobody else")},
                {"skills", joined(me["skills"].strings(), ", ")},
                {"unread", or_else(lines_of(me["unread"], heading_line), "nothing")},
                {"you owe", or_else(lines_of(me["owed"], heading_line), "no answer")}});
  return 0;
}

int spawn(Invocation& invocation) {
  const auto agent = invocation.call("karsa/agent/spawn", {{"role", invocation.value("--role")},
                                                           {"task", text_argument(invocation.value("--task"))},
                                                           {"harness", invocation.param("--harness")},
                                                           {"branch", invocation.param("--branch")},
                                                           {"project", invocation.param("--in")}});
  return invocation.report(agent, fmt::format("Started @{} on {}.", JsonView(agent)["frontmatter"]["_slug"].text(),
                                              JsonView(agent)["message_id"].text()));
}

int done(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/agent/done", {{"text", text_given(invocation)}}),
                           "Reported. You are done; end your turn.");
}

int hand_off(Invocation& invocation) {
  return report_sent(invocation,
                     invocation.call("karsa/agent/handoff", {{"to", invocation.value("ADDRESS")},
                                                             {"summary", text_argument(invocation.value("--summary"))},
                                                             {"next", invocation.param("--next")},
                                                             {"acceptance", invocation.param("--acceptance")},
                                                             {"files", invocation.list("--file")}}));
}

int accept(Invocation& invocation) {
  const auto task = invocation.call("karsa/agent/accept", {{"id", invocation.param("ID")}});
  const bool starts = JsonView(task)["frontmatter"]["status"] != "todo" && invocation.endpoint().is_sandbox();
  return invocation.report(
      task, fmt::format("Accepted as {}.{}", JsonView(task)["id"].text(),
                        starts ? " It starts by itself, in a conversation of its own; end this turn." : ""));
}

int decline(Invocation& invocation) {
  return report_sent(invocation, invocation.call("karsa/agent/decline", {{"id", invocation.param("ID")},
                                                                         {"note", invocation.param("--note")}}));
}

int stop(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/agent/stop", {{"id", invocation.value("AGENT")}}),
                           "Stopped. Its messages and tasks wait for `karsa agent start`.");
}

int start(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/agent/start", {{"id", invocation.value("AGENT")}}), "Started.");
}

int progress(Invocation& invocation) {
  return invocation.report(
      invocation.call("karsa/workspace/progress",
                      {{"text", text_given(invocation)}, {"workspace", invocation.param("--workspace")}}),
      "Noted.");
}

int join(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/workspace/join", {{"agent", invocation.value("AGENT")},
                                                                    {"workspace", invocation.param("NAME")}}),
                           fmt::format("From its next turn on, it works in {}.",
                                       invocation.has("NAME") ? invocation.value("NAME") : "the project's folder"));
}

}  // namespace

std::string text_given(const Invocation& invocation) {
  if (!invocation.has("TEXT")) throw UsageError("give the text, or - to read it from standard input");
  return text_argument(joined(invocation.values("TEXT"), " "));
}

Commands team_commands() {
  const Argument agent{"AGENT", required, "Its handle, such as @reviewer"};
  const Argument handoff{"ID", optional, "The handoff's message; needed only if several are open"};
  return {{"agent ctx",
           "For an agent: who and where it is, who else is there, what is unread and what it owes",
           {},
           context},
          {"agent spawn",
           "Start a teammate on one piece of work, with at most your rights",
           {{"--role", required, "Such as reviewer; it becomes the handle"},
            {"--task", required, "What it is to do; - reads it from standard input"},
            {"--harness", optional, "The installed app that runs it; yours by default"},
            {"--branch", optional, "The workspace that it works in, made if there is none"},
            {"--in", optional, "Another project, for which an agent has to ask"}},
           spawn},
          {"agent done", "For a spawned agent: report and retire", {{"TEXT", words, "The report"}}, done},
          {"agent handoff",
           "Offer your work to another agent",
           {{"ADDRESS", required, "Such as @tester"},
            {"--summary", required, "Where the work stands"},
            {"--next", optional, "What is to be done next"},
            {"--acceptance", optional, "How to tell that it is finished"},
            {"--file", repeated, "A path to look at"}},
           hand_off},
          {"agent accept", "Accept a handoff, which makes the work your task", {handoff}, accept},
          {"agent decline", "Decline a handoff", {handoff, {"--note", optional, "Why"}}, decline},
          {"agent stop", "Interrupt an agent, and let it start no more runs", {agent}, stop},
          {"agent start", "Let an agent that is stopped or done work again", {agent}, start},
          {"workspace progress",
           "Overwrite a workspace's progress note; it wakes nobody",
           {{"--workspace", optional, "For a person: which"}, {"TEXT", words, "One line"}},
           progress},
          {"workspace join", "Have an agent work in a workspace", {{"NAME", required, "The workspace"}, agent}, join},
          {"workspace leave", "Have an agent work in the project's folder again", {agent}, join}};
}

}  // namespace karsa::cli
