#include "cli/mcp/harness_settings.hpp"

#include <glib.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/mcp/json_text.hpp"
#include "cli/mcp/toml_text.hpp"
#include "cli/mcp/user_files.hpp"
#include "cli/programs.hpp"

namespace karsa::cli {
namespace {

constexpr TomlTable kCodexServer{"mcp_servers", "karsa"};
constexpr int kHookTimeoutSeconds = 10;

JsonText::Path json_server() { return {"mcpServers", "karsa"}; }

// A merge patch, so that what the person has added to the entry stays.
json::object server_patch(const Launch& launch) {
  json::array arguments{"mcp", "--client", launch.client};
  // Cursor does not start its servers in the working folder.
  if (launch.client == kCursor) arguments.insert(arguments.end(), {"--folder", "${workspaceFolder}"});
  return {
      {"command", launch.program},
      {"args", arguments},
      {"env", json::object{{"KARSA_HOST", text_or_null(launch.host)}, {"KARSA_SOCKET", text_or_null(launch.socket)}}}};
}

bool is_karsas(JsonView server) { return std::ranges::contains(server["args"].strings(), "mcp"); }

void refuse_namesake(JsonView server) {
  if (server && !is_karsas(server)) fail(Reason::conflict, "it has another MCP server by the name karsa");
}

std::string without_json_server(const std::string& text) {
  JsonText settings(text);
  if (!is_karsas(settings.at(json_server()))) return text;
  settings.erase(json_server());
  return settings.text();
}

std::string with_codex_server(const std::string& text, const Launch& launch) {
  const auto present = read_table(text, kCodexServer);
  refuse_namesake(present);
  // Codex gives a server only the variables named here, and the hooks all of them. Both must find the same guest.
  auto passed = JsonView(present)["env_vars"].strings();
  for (const auto* name :
       {"KARSA_HOST", "KARSA_SOCKET", "KARSA_TOKEN", "SSH_AUTH_SOCK", "XDG_RUNTIME_DIR", "XDG_STATE_HOME"}) {
    if (!std::ranges::contains(passed, name)) passed.emplace_back(name);
  }
  auto patch = server_patch(launch);
  patch["env_vars"] = json::value_from(passed);
  return patch_table(text, kCodexServer, patch);
}

std::string without_codex_server(const std::string& text) {
  return is_karsas(read_table(text, kCodexServer)) ? erase_table(text, kCodexServer) : text;
}

std::string hook_ending(const Launch& launch) { return " mcp hook " + launch.client; }

std::string hook_command(const Launch& launch) {
  return fmt::format("{}{}{}{}", launch.host.empty() ? "" : "KARSA_HOST=" + shell_word(launch.host) + " ",
                     launch.socket.empty() ? "" : "KARSA_SOCKET=" + shell_word(launch.socket) + " ",
                     shell_word(launch.program), hook_ending(launch));
}

std::vector<std::string> hook_events(const Launch& launch) {
  if (launch.client == kCursor) return {"postToolUse", "stop"};
  if (launch.client == kCodex) return {"UserPromptSubmit", "PostToolUse", "Stop"};
  return {"UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop"};
}

// Cursor lists an event's handlers directly, and the others in groups.
std::optional<JsonText::Path> find_hook(const JsonText& settings, const JsonText::Path& list, const Launch& launch) {
  const auto entries = settings.at(list);
  for (size_t index = 0; const JsonView entry : JsonView(entries).items()) {
    auto path = list;
    path.push_back(std::to_string(index++));
    if (entry["command"].text().ends_with(hook_ending(launch))) return path;
    path.emplace_back("hooks");
    if (auto inner = find_hook(settings, path, launch)) return inner;
  }
  return std::nullopt;
}

std::string with_hooks(const std::string& text, const Launch& launch) {
  JsonText settings(text);
  if (launch.client == kCursor && settings.at({"version"}).is_null()) settings.set({"version"}, 1);
  const json::object handler{{"type", "command"}, {"command", hook_command(launch)}, {"timeout", kHookTimeoutSeconds}};
  const auto entry = launch.client == kCursor ? handler : json::object{{"hooks", json::array(1, handler)}};
  for (const auto& event : hook_events(launch)) {
    if (auto present = find_hook(settings, {"hooks", event}, launch)) {
      present->emplace_back("command");
      settings.set(*present, handler.at("command"));
    } else {
      settings.append({"hooks", event}, entry);
    }
  }
  return settings.text();
}

std::string without_hooks(const std::string& text, const Launch& launch) {
  JsonText settings(text);
  bool has_changed = false;
  for (const auto& event : hook_events(launch)) {
    for (; auto hook = find_hook(settings, {"hooks", event}, launch); has_changed = true) {
      // A group goes with its only handler.
      const JsonText::Path group(hook->begin(), hook->begin() + 3);
      const auto entry = settings.at(group);
      settings.erase(JsonView(entry)["hooks"].items().size() == 1 ? group : *hook);
    }
  }
  return has_changed ? settings.text() : text;
}

}  // namespace

std::string with_json_server(const std::string& text, const Launch& launch) {
  JsonText settings(text);
  const auto present = settings.at(json_server());
  refuse_namesake(present);
  auto server = JsonView(present).object();
  server["type"] = "stdio";
  merge_patch(server, server_patch(launch));
  settings.set(json_server(), server);
  return settings.text();
}

std::vector<SettingsFile> settings_files(const Launch& launch) {
  const auto server_in = [&](const fs::path& path) -> SettingsFile {
    return {path, [launch](const std::string& text) { return with_json_server(text, launch); }, without_json_server};
  };
  const auto hooks_in = [&](const fs::path& path) -> SettingsFile {
    return {path, [launch](const std::string& text) { return with_hooks(text, launch); },
            [launch](const std::string& text) { return without_hooks(text, launch); }};
  };
  if (launch.client == kClaudeCode) {
    return {server_in(folder_from("CLAUDE_CONFIG_DIR", "") / ".claude.json"),
            hooks_in(folder_from("CLAUDE_CONFIG_DIR", ".claude") / "settings.json")};
  }
  if (launch.client == kCodex) {
    const auto folder = folder_from("CODEX_HOME", ".codex");
    return {{folder / "config.toml", [launch](const std::string& text) { return with_codex_server(text, launch); },
             without_codex_server},
            hooks_in(folder / "hooks.json")};
  }
  if (launch.client != kCursor) return {};
  const auto folder = fs::path(g_get_home_dir()) / ".cursor";
  return {server_in(folder / "mcp.json"), hooks_in(folder / "hooks.json")};
}

}  // namespace karsa::cli
