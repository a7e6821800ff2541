#include "connectors/mcp/server_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace karsa::connectors {
namespace {

constexpr std::string_view kModules = "/karsa/tool/node_modules";

// As npx chooses it: the only one, or the one that has the package's name.
std::string program_of(std::string_view package) {
  const auto name = package.substr(0, package.rfind('@'));
  const auto bare_name = name.substr(name.find('/') + 1);
  const auto described = parse_json(read_file(fs::path(kModules) / name / "package.json"), "its package.json");
  const auto programs = JsonView(described)["bin"];
  if (programs.value().is_string() || programs[bare_name]) return std::string(bare_name);
  std::vector<std::string_view> names;
  for (const auto& program : programs.object()) names.push_back(program.key());
  if (names.empty()) fail(Reason::invalid, "{} has no program, so it is no MCP server", package);
  if (names.size() > 1)
    fail(Reason::invalid, "{} has several programs; set `command` to one of {}", package, fmt::join(names, ", "));
  return std::string(names.front());
}

}  // namespace

Subprocess server_command(const Login& login) {
  std::string script;
  if (login["package"]) script += fmt::format("PATH={}/.bin:$PATH\n", kModules);
  if (login["env"]) script += fmt::format("export {}\n", login["env"].text());
  script += fmt::format("{} {}", login["command"] ? login["command"].text() : "exec \"$1\"", login["args"].text());
  Subprocess server{.words = {"/bin/sh", "-c", script, "sh"}};
  if (!login["command"]) server.words.push_back(program_of(login["package"].text()));
  for (char* const* variable = environ; *variable != nullptr; ++variable) server.environment.emplace_back(*variable);
  if (login["secret_env"]) server.environment.push_back(login["secret_env"].string() + "=" + login.secret);
  return server;
}

}  // namespace karsa::connectors
