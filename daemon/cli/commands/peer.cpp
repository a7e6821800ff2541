// karsa peer …
#include "cli/commands/peer.hpp"

#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/listings.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

int list(Invocation& invocation) {
  if (!invocation.has("NAME")) return list_workspaces(invocation);
  const auto status = invocation.call("karsa/peer/status", {{"workspace", invocation.value("NAME")}});
  return invocation.report(status, status_text(status));
}

int diff(Invocation& invocation) {
  const auto result =
      invocation.call("karsa/peer/diff", {{"workspace", invocation.value("NAME")}, {"paths", invocation.list("PATH")}});
  if (invocation.printed_json(result)) return 0;
  write_raw(stdout, printable(JsonView(result)["patch"].text()));
  if (JsonView(result)["truncated"].is_true())
    warn("\nThe patch is cut off here. `karsa peer ls NAME` lists its files; name some of them.");
  return 0;
}

int read(Invocation& invocation) {
  const auto result = invocation.call("karsa/peer/read", {{"workspace", invocation.value("NAME")},
                                                          {"path", invocation.value("PATH")},
                                                          {"offset", invocation.number("--offset")}});
  if (invocation.printed_json(result)) return 0;
  write_raw(stdout, printable(JsonView(result)["text"].text()));
  if (const auto next = JsonView(result)["next_offset"])
    warn(fmt::format("\nThe file goes on; for more, add --offset {}.", next.integer()));
  return 0;
}

int test(Invocation& invocation) {
  const auto& command = invocation.values("COMMAND");
  if (command.empty()) throw UsageError("give the command after --, as in `karsa peer test api -- make test`");
  const auto reply = invocation.call("karsa/peer/test", {{"workspace", invocation.value("NAME")},
                                                         {"command", json::array(command.begin(), command.end())},
                                                         {"timeout", invocation.number("--timeout")}});
  const JsonView result(reply);
  const auto output = result["output"].text();
  const auto verdict =
      result["conflicts"]  ? fmt::format("Nothing was run. {}", listed("These files conflict", result["conflicts"]))
      : !result["failure"] ? "Passed."
      : result["stage"] == "setup" ? fmt::format("The project's `setup` failed: {}.", result["failure"].text())
                                   : fmt::format("Failed: {}.", result["failure"].text());
  invocation.report(reply, fmt::format("{}{}{}Merged {} with {}. {}", result["truncated"].is_true() ? "[…]" : "",
                                       output, output.empty() || output.ends_with('\n') ? "" : "\n",
                                       invocation.value("NAME"), result["merged_with"].text(), trim(verdict)));
  return result["passed"].is_true() ? 0 : 1;
}

}  // namespace

int list_workspaces(Invocation& invocation) {
  const auto peers = invocation.call("karsa/peer/list");
  return print_list(invocation, peers, {"WORKSPACE", "BRANCH", "AGENTS", "LANDED", "PROGRESS"},
                    [](JsonView peer) -> Row {
                      return {peer["name"].string() + (peer["is_yours"].is_true() ? " (yours)" : ""),
                              peer["branch"].string(), joined(peer["workers"].strings()),
                              std::string(short_commit(peer["landed"])), peer["progress"]["text"].string()};
                    });
}

std::string status_text(JsonView status) {
  const auto text = listed_changes(status) + listed("Not committed", status["uncommitted"]) +
                    listed("With commits that have not landed", status["unlanded"]) +
                    listed("Repositories of their own, which do not land", status["nested"]);
  return text.empty() ? "Nothing has changed there." : std::string(trim(text));
}

Commands peer_commands() {
  const Argument name{"NAME", required, "The workspace"};
  return {{"peer", "Other workspaces' live work, committed or not"},
          {"peer ls",
           "List the workspaces, or the files that one has changed",
           {{"NAME", optional, "The workspace"}},
           list},
          {"peer diff",
           "Show all that a workspace has changed since it began",
           {name, {"PATH", words, "Only these files and folders"}},
           diff},
          {"peer read",
           "Print a file of a workspace as it is now",
           {name, {"PATH", required, "From the top of the workspace"}, {"--offset", optional, "The byte to start at"}},
           read},
          {"peer test",
           "Merge a workspace's work with yours in a throwaway tree, and run a command there",
           {name, {"--timeout", optional, "In seconds; 600 by default"}, {"COMMAND", words, "The command, after --"}},
           test}};
}

}  // namespace karsa::cli
