// Where each harness keeps its MCP servers and hooks, and what Karsa adds there.
#pragma once

#include "base/json.hpp"
#include "cli/mcp/settings_file.hpp"

namespace karsa::cli {

inline constexpr std::string_view kClaudeCode = "claude-code";
inline constexpr std::string_view kCodex = "codex";
inline constexpr std::string_view kCursor = "cursor";

// How a harness is to start this program.
struct Launch {
  std::string client;
  std::string program;
  std::string host;  // these two may be empty
  std::string socket;
};

// None for a client that Karsa does not know.
std::vector<SettingsFile> settings_files(const Launch& launch);
// The server alone, in the `mcpServers` form that most clients take.
std::string with_json_server(const std::string& text, const Launch& launch);

}  // namespace karsa::cli
