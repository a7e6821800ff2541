#include "cli/commands/commands.hpp"

namespace karsa::cli {

const std::vector<Argument>& common_arguments() {
  static const std::vector<Argument> arguments{
      {"--json", flag, "Print the op's result as JSON"},
      {"-y,--yes", flag, "Do not ask"},
      {"--host", optional, "Work on this server, through ssh: [USER@]HOST; also KARSA_HOST"},
      {"-p,--project", optional, "The project, by slug or id; also KARSA_PROJECT"}};
  return arguments;
}

const Commands& all_commands() {
  static const Commands commands = [] {
    Commands all;
    for (const auto group : {chat_commands,     today_commands,        inbox_commands,
                             approval_commands, task_commands,         task_calendar_commands,
                             top_commands,      project_commands,      app_commands,
                             agent_commands,    agent_folder_commands, agent_rights_commands,
                             skill_commands,    workspace_commands,    peer_commands,
                             team_commands,     mail_commands,         review_commands,
                             harness_commands,  memory_commands,       run_commands,
                             usage_commands,    audit_commands,        file_commands,
                             notify_commands,   secret_commands,       connection_commands,
                             telegram_commands, github_commands,       event_commands,
                             fn_commands,       subscriber_commands,   ingress_commands,
                             sql_commands,      service_commands,      system_commands,
                             backup_commands,   api_commands,          access_commands,
                             channel_commands,  image_commands,        mcp_commands}) {
      std::ranges::move(group(), std::back_inserter(all));
    }
    return all;
  }();
  return commands;
}

std::string caller_id(Invocation& invocation) {
  return JsonView(invocation.call_server("karsa/server/status"))["caller"]["id"].string();
}

const std::string& Handles::of(JsonView id) {
  const auto [place, is_new] = known_.emplace(id.text(), id.text());
  const bool is_fn = id.text().starts_with("fn_");
  if (id.text().starts_with("fns_")) place->second = "a fn";
  if (!is_new || !(is_fn || id.text().starts_with("user_"))) return place->second;
  try {
    const auto user = invocation_.call(is_fn ? "karsa/fn/get" : "karsa/user/get", {{"id", id.text()}});
    place->second = (is_fn ? "fn " : "@") + JsonView(user)["frontmatter"]["_slug"].string();
  } catch (const Error& error) {
    if (error.reason() != Reason::not_found) throw;  // a deleted agent is shown by its id
  }
  return place->second;
}

}  // namespace karsa::cli
