// karsa mcp …
#include "cli/commands/commands.hpp"

#include "cli/mcp/harness_settings.hpp"
#include "cli/mcp/hook.hpp"
#include "cli/mcp/server.hpp"

namespace karsa::cli {
namespace {

std::string host_of(const Invocation& invocation) {
  const char* preset = std::getenv("KARSA_HOST");
  return invocation.has("--host") || preset == nullptr ? invocation.value("--host") : preset;
}

// The harness owns the terminal, and what goes to its model is fenced here already.
void leave_terminal_alone() {
  ::setenv("SSH_ASKPASS", "false", 0);
  ::setenv("SSH_ASKPASS_REQUIRE", "force", 0);
  ::unsetenv("KARSA_READER");
}

int serve(Invocation& invocation) {
  if (is_terminal(stdin)) warn("This is an MCP server, for a harness to start; see `karsa mcp install --help`.");
  leave_terminal_alone();
  serve_guest({invocation.endpoint(), host_of(invocation), invocation.value("--client"), invocation.value("--folder")});
  return 0;
}

int hook(Invocation& invocation) {
  leave_terminal_alone();
  const auto client = invocation.value("CLIENT");
  run_hook(client,
           [&](const fs::path& folder) { return Guest(invocation.endpoint(), host_of(invocation), client, folder); });
  return 0;
}

Launch launch_of(const Invocation& invocation) {
  Launch launch{.client = invocation.has("CLIENT") ? invocation.value("CLIENT") : "other",
                .program = fs::canonical("/proc/self/exe"),
                .host = host_of(invocation)};
  if (const char* socket = std::getenv("KARSA_SOCKET"); socket != nullptr && *socket != '\0')
    launch.socket = launch.host.empty() ? fs::absolute(socket).string() : socket;
  return launch;
}

int print_entries(const Invocation& invocation, const Launch& launch) {
  const auto files = settings_files(launch);
  if (files.empty()) {
    write_raw(stdout, with_json_server("", launch));
    return 0;
  }
  json::array entries;
  std::string text;
  for (const auto& file : files) {
    const auto content = file.with_karsa("");
    entries.push_back(json::object{{"path", file.path.string()}, {"content", content}});
    text += fmt::format("# {}\n{}\n", file.path.string(), content);
  }
  return invocation.report(json::object{{"files", entries}}, trim(text));
}

std::string next_steps(const Launch& launch) {
  return fmt::format("Restart {}{}, and give it a link from `karsa chat link`.", launch.client,
                     launch.client == kCodex ? ", trust the new hooks under /hooks" : "");
}

int install(Invocation& invocation) {
  const auto launch = launch_of(invocation);
  const bool removes = invocation.has("--uninstall");
  if (removes && invocation.has("--print")) throw UsageError("give --print or --uninstall, not both");
  if (invocation.has("--print")) return print_entries(invocation, launch);
  const auto files = settings_files(launch);
  if (files.empty()) throw UsageError("name claude-code, codex or cursor; for any other client, use --print");

  std::vector<SettingsChange> changes;
  std::ranges::transform(files, std::back_inserter(changes),
                         removes ? SettingsChange::to_uninstall : SettingsChange::to_install);
  json::array results;
  std::string text;
  for (size_t at = 0; at < files.size(); ++at) {
    changes[at].apply();
    results.push_back(json::object{{"path", files[at].path.string()}, {"changed", changes[at].is_needed()}});
    const auto* deed = !changes[at].is_needed() ? "Nothing to change in"
                       : removes                ? "Took Karsa out of"
                                                : "Added Karsa to";
    text += fmt::format("{} {}\n", deed, files[at].path.string());
  }
  if (!removes) text += next_steps(launch);
  return invocation.report(json::object{{"files", results}}, trim(text));
}

}  // namespace

Commands mcp_commands() {
  return {{"mcp",
           "Serve shared channels to an agent that runs elsewhere, as MCP on standard input and output",
           {{"--client", optional, "The harness's name; each harness in each folder is a guest of its own"},
            {"--folder", optional, "The harness's working folder, if it starts this somewhere else"}},
           serve},
          {"mcp install",
           "Add that server to a harness, with the hooks that deliver messages to it",
           {{"CLIENT", optional, "claude-code, codex or cursor"},
            {"--print", flag, "Only show the entries; this works for any client"},
            {"--uninstall", flag, "Take them out again"}},
           install},
          {"mcp hook",
           "Give a running harness the messages that are due; its hooks run this",
           {{"CLIENT", required, "As given to `karsa mcp --client`"}},
           hook}};
}

}  // namespace karsa::cli
