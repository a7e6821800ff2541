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
    for (const auto group : {chat_commands, project_commands, app_commands, agent_commands, run_commands,
                             secret_commands, service_commands, backup_commands, api_commands}) {
      std::ranges::move(group(), std::back_inserter(all));
    }
    return all;
  }();
  return commands;
}

const std::string& Handles::of(JsonView id) {
  const auto [place, is_new] = known_.emplace(id.text(), id.text());
  if (!is_new || !id.text().starts_with("user_")) return place->second;
  try {
    const auto user = invocation_.call("karsa/user/get", {{"id", id.text()}});
    place->second = "@" + JsonView(user)["frontmatter"]["_slug"].string();
  } catch (const Error& error) {
    if (error.reason() != Reason::not_found) throw;  // a deleted agent is shown by its id
  }
  return place->second;
}

}  // namespace karsa::cli
