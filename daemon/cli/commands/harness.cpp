// karsa app options, karsa agent login
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/exec.hpp"

namespace karsa::cli {
namespace {

int options(Invocation& invocation) {
  const auto field = invocation.has("SETTING") ? invocation.value("SETTING") : "model";
  const auto result =
      invocation.call("karsa/app/config-options",
                      {{"id", invocation.value("APP")}, {"field", field}, {"user", invocation.param("--agent")}});
  if (invocation.printed_json(result)) return 0;
  const JsonView found(result);
  if (found["options"].items().empty()) return invocation.report(result, "There is no list to choose from.");
  return print_list(invocation, found["options"], {"OPTION", "IN USE"}, [&](JsonView option) -> Row {
    return {option.string(), found["current"] == option.text() ? "yes" : ""};
  });
}

int login(Invocation& invocation) {
  const auto agent = invocation.value("AGENT");
  const auto how = invocation.call("karsa/agent/login", {{"agent", agent}, {"marked", invocation.has("--marked")}});
  // With --json, standard output is for the result alone.
  const int code = exec_streamed(invocation, {{"agent", agent}, {"command", JsonView(how)["command"].value()}},
                                 invocation.has("--json") ? stderr : stdout);
  if (code != 0) fail(Reason::unavailable, "the login exited with code {}; nothing has changed", code);
  return invocation.report(json::object{{"logged_in", true}}, "Logged in. Work that waited for this goes on.");
}

}  // namespace

Commands harness_commands() {
  return {{"app options",
           "List the choices for a setting, such as the provider's models",
           {{"APP", required, "Its id in the project"},
            {"SETTING", optional, "By default, model"},
            {"--agent", optional, "Ask with this agent's key"}},
           options},
          {"agent login",
           "Run the subscription login of an agent's harness, in its sandbox",
           {{"AGENT", required, "Its handle"}, {"--marked", flag, "For its conversations that hold outside text"}},
           login}};
}

}  // namespace karsa::cli
