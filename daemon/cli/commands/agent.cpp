// karsa agent …
#include "base/file_content.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/rights_text.hpp"
#include "cli/local_file.hpp"

namespace karsa::cli {
namespace {

json::value get_agent(Invocation& invocation) { return get_named(invocation, "user", "AGENT"); }

json::value wake_of_app(Invocation& invocation) {
  return invocation.call("karsa/app/check", {{"id", invocation.value("--app")}}).at("harness").at("wake");
}

std::string app_of(JsonView agent, const json::array& apps) {
  const auto* app =
      std::ranges::find_if(apps, [&](JsonView one) { return one["frontmatter"]["wake"] == agent["wake"].text(); });
  return app == apps.end() ? "" : JsonView(*app)["frontmatter"]["_slug"].string();
}

std::string persona_given(const Invocation& invocation) {
  if (invocation.has("--persona") && invocation.has("--persona-file"))
    throw UsageError("give --persona or --persona-file, not both");
  auto given = invocation.value("--persona");
  if (invocation.has("--persona") && given != "-") return given;
  auto text = as_clean_text(read_given_file(given == "-" ? given : invocation.value("--persona-file")));
  if (text.empty()) fail(Reason::invalid, "the persona is empty");
  return text;
}

// What `create` and `update` both take, as the op's frontmatter and body.
json::object with_options(Invocation& invocation, const char* key, json::object fields) {
  if (invocation.has("--app")) fields["wake"] = wake_of_app(invocation);
  if (invocation.has("--name")) fields["name"] = invocation.value("--name");
  if (invocation.has("--template")) fields["template"] = invocation.value("--template");
  if (invocation.has("--tools")) fields["tools"] = invocation.value("--tools");
  if (invocation.has("--concurrency")) fields["concurrency_limit"] = invocation.number("--concurrency");
  for (const auto& [option, limit] :
       {std::pair{"--memory-mb", "memory_mb"}, {"--max-tasks", "tasks"}, {"--cpu-percent", "cpu_percent"}}) {
    if (invocation.has(option)) merge_patch(fields, {{"limits", json::object{{limit, invocation.number(option)}}}});
  }
  json::object params{{key, std::move(fields)}};
  if (invocation.has("--persona") || invocation.has("--persona-file")) params["body"] = persona_given(invocation);
  return params;
}

int create(Invocation& invocation) {
  const auto agent = invocation.call("karsa/user/create",
                                     with_options(invocation, "frontmatter", {{"_slug", invocation.value("HANDLE")}}));
  const auto fields = JsonView(agent)["frontmatter"];
  return invocation.report(
      agent, fmt::format("Created @{}. It runs as {}.", fields["_slug"].text(), fields["_os_user"].text()));
}

int update(Invocation& invocation) {
  json::object patch;
  if (invocation.has("--handle")) patch["_slug"] = invocation.value("--handle");
  auto params = with_options(invocation, "patch", std::move(patch));
  if (params.size() == 1 && params.at("patch").as_object().empty())
    throw UsageError("say what to change; --help lists the options");
  params["id"] = invocation.value("AGENT");
  return invocation.report(invocation.call("karsa/user/update", params), "Updated. It applies from the next turn.");
}

int list(Invocation& invocation) {
  const auto roster = invocation.call("karsa/agent/list");
  const auto chat =
      invocation.has("--json") ? json::value() : invocation.call("karsa/collection/get", {{"id", "chat"}});
  return print_list(invocation, roster, {"AGENT", "APP", "STATE", "WORKSPACE", "UNREAD", "CTX", "", "PROGRESS"},
                    [&](JsonView agent) -> Row {
                      const bool is_default =
                          JsonView(chat)["frontmatter"]["config"]["default_ai_reply_user_id"] == agent["id"].text();
                      return {"@" + agent["handle"].string(),
                              agent["app"].string(),
                              agent["state"].string(),
                              agent["workspace"].string(),
                              std::to_string(agent["unread"].integer()),
                              agent["oriented"].is_true() ? "fetched" : "not yet",
                              is_default ? "default" : "",
                              agent["progress"]["text"].string()};
                    });
}

int show(Invocation& invocation) {
  const auto result = get_agent(invocation);
  if (invocation.printed_json(result)) return 0;
  const JsonView agent(result);
  const auto fields = agent["frontmatter"];
  print_fields({{"agent", "@" + fields["_slug"].string()},
                {"name", fields["name"].string()},
                {"id", agent["id"].string()},
                {"os user", fields["_os_user"].string()},
                {"app", app_of(fields, invocation.list_all("app"))},
                {"network", network_of(fields)},
                {"limits", fields["limits"] ? json::serialize(fields["limits"].value()) : ""},
                {"folders", folders_of(fields)},
                {"persona", std::string(trim(agent["body"].text()))}});
  return 0;
}

int network(Invocation& invocation) {
  auto agent = get_agent(invocation);
  if (invocation.has("--mode") || invocation.has("--allow") || invocation.has("--remove")) {
    json::array allow;
    const auto& removed = invocation.values("--remove");
    const auto before = JsonView(agent)["frontmatter"]["network"]["allow"].items();
    for (const auto& host : removed) {
      if (!std::ranges::contains(before, json::value(host)))
        fail(Reason::not_found, "{} is not on the list: {}", host, network_of(JsonView(agent)["frontmatter"]));
    }
    std::ranges::copy_if(before, std::back_inserter(allow),
                         [&](JsonView host) { return !std::ranges::contains(removed, host.text()); });
    for (const auto& host : invocation.values("--allow")) allow.emplace_back(host);
    json::object patch{{"allow", allow}};
    if (invocation.has("--mode")) patch["mode"] = invocation.value("--mode");
    agent = invocation.call("karsa/user/update", {{"id", agent.at("id")}, {"patch", json::object{{"network", patch}}}});
  }
  return invocation.report(agent, network_of(JsonView(agent)["frontmatter"]));
}

int make_default(Invocation& invocation) {
  json::value result;
  for (const auto& [collection, field] :
       {std::pair{"task", "default_assignee_id"}, std::pair{"chat", "default_ai_reply_user_id"}}) {
    const json::object config{{field, invocation.value("AGENT")}};
    result =
        invocation.call("karsa/collection/update", {{"id", collection}, {"patch", json::object{{"config", config}}}});
  }
  return invocation.report(result, "It now answers when nobody is mentioned.");
}

int remove(Invocation& invocation) {
  const auto agent = get_agent(invocation);
  invocation.confirm(
      fmt::format("Delete @{}, with its OS user, notes and secrets?", JsonView(agent)["frontmatter"]["_slug"].text()));
  return invocation.report(invocation.call("karsa/user/delete", {{"id", agent.at("id")}}), "Deleted.");
}

std::vector<Argument> and_settings(std::vector<Argument> arguments) {
  arguments.insert(
      arguments.end(),
      {{"--app", optional, "The installed app that runs it; for a new agent, the default responder's by default"},
       {"--name", optional, "The name shown"},
       {"--template", optional, "A shipped persona, which a given one adds to; `karsa agent templates` lists them"},
       {"--persona", optional, "Its persona; - reads it from standard input"},
       {"--persona-file", optional, "A file with its persona"},
       {"--tools", optional, "full, or gateway: only Karsa's tools, with no shell and no writable project"},
       {"--concurrency", optional, "How many turns it takes at once"},
       {"--memory-mb", optional, "The memory limit of each of its sandboxes"},
       {"--max-tasks", optional, "Their limit on processes and threads"},
       {"--cpu-percent", optional, "Their CPU limit; 100 is one core"}});
  return arguments;
}

}  // namespace

Commands agent_commands() {
  const Argument agent{"AGENT", required, "Its handle, such as @reviewer, or its id"};
  return {{"agent", "A project's agents"},
          {"agent create", "Create an agent, with its own OS user",
           and_settings({{"HANDLE", required, "Such as reviewer"}}), create},
          {"agent list", "List the agents, with their states and workspaces", {}, list},
          {"agent show", "Show an agent's rights and persona", {agent}, show},
          {"agent update", "Change an agent", and_settings({agent, {"--handle", optional, "Its new handle"}}), update},
          {"agent network",
           "Show or change where an agent may connect",
           {agent,
            {"--mode", optional, "auto opens public hosts; ask raises a card for each; none opens only those allowed"},
            {"--allow", repeated, "HOST, HOST:PORT, *.DOMAIN or localhost:PORT"},
            {"--remove", repeated, "Take a host off the list"}},
           network},
          {"agent default", "Make an agent the default responder and worker", {agent}, make_default},
          {"agent exec",
           "Run a command in an agent's sandbox, passing its streams and exit code",
           {agent, {"--workspace", optional, "In this workspace"}, {"COMMAND", words, "The command, after --"}},
           exec_in_sandbox},
          {"agent delete", "Delete an agent", {agent}, remove}};
}

}  // namespace karsa::cli
