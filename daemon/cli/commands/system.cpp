// karsa system …
#include "cli/commands/commands.hpp"

namespace karsa::cli {
namespace {

int set_up(Invocation& invocation) {
  const auto project = invocation.call_server("karsa/system/setup");
  const auto* behind_sudo = ::getenv("SUDO_USER");
  const std::string login = invocation.has("LOGIN")  ? invocation.value("LOGIN")
                            : behind_sudo != nullptr ? behind_sudo
                                                     : "root";
  invocation.call_in("system", "karsa/member/add", {{"login", login}});
  return invocation.report(project, fmt::format("The System project is ready, and {} is in it.\n"
                                                "Next, give it its agent: `karsa app install claude-code -p system`.",
                                                login));
}

int settings(Invocation& invocation) {
  const auto result = invocation.call_server("karsa/server/settings");
  if (invocation.printed_json(result)) return 0;
  std::vector<Row> rows;
  for (const auto& [name, value] : JsonView(result)["settings"].object())
    rows.push_back({name, value.is_number() ? json::serialize(value) : JsonView(value).string()});
  print_table({"SETTING", "VALUE"}, rows);
  return 0;
}

int set(Invocation& invocation) {
  const auto name = invocation.value("SETTING");
  const auto result =
      invocation.call_server("karsa/server/configure", {{"name", name}, {"to", invocation.number("VALUE")}});
  return invocation.report(result, fmt::format("{} is now {}.", name, JsonView(result)[name].integer()));
}

}  // namespace

Commands system_commands() {
  return {{"system", "The server's settings, and the project whose agent looks after them"},
          {"system setup",
           "As root: make the System project, and let a person into it",
           {{"LOGIN", optional, "The person; whoever ran sudo by default"}},
           set_up},
          {"system settings", "Show the server's settings", {}, settings},
          {"system set",
           "As root: change how long something is kept, without a restart",
           {{"SETTING", required, "keep_events_days, keep_transcripts_days or keep_runs_days"},
            {"VALUE", optional, "That of karsa.conf by default"}},
           set}};
}

}  // namespace karsa::cli
