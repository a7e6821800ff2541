// karsa memory …
#include "cli/commands/cards.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"

namespace karsa::cli {
namespace {

int list(Invocation& invocation) {
  const json::value memories =
      invocation.list_all("memory", {{"q", refers_to(invocation, "user_id", "user", "AGENT")}});
  if (invocation.printed_json(memories)) return 0;
  // Not a table, which would cut short the text that a person is to accept.
  for (const JsonView memory : memories.as_array())
    say(fmt::format("{}\t{}\t{}", memory["id"].text(), memory["frontmatter"]["status"].text(),
                    one_line(memory["body"].text(), SIZE_MAX)));
  return 0;
}

int add(Invocation& invocation) {
  const auto memory =
      invocation.call("karsa/memory/create", {{"frontmatter", json::object{{"user_id", invocation.value("AGENT")}}},
                                              {"body", text_argument(invocation.value("TEXT"))}});
  const bool is_held = JsonView(memory)["frontmatter"]["status"] == "held";
  return invocation.report(
      memory, fmt::format("Added {}. {}", JsonView(memory)["id"].text(),
                          is_held ? "It is held until a person accepts it." : "It applies from the next wake."));
}

int accept(Invocation& invocation) {
  const auto memory = get_named(invocation, "memory", "ID");
  const auto fields = JsonView(memory)["frontmatter"];
  if (fields["status"] != "held") fail(Reason::conflict, "that memory is not held; it applies already");
  const auto decided =
      invocation.call("karsa/approval/decide", {{"id", fields["approval_id"].text()}, {"decision", "approve"}});
  return invocation.report(decided, outcome_of(decided));
}

int remove(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/memory/delete", {{"id", invocation.value("ID")}}), "Deleted.");
}

}  // namespace

Commands memory_commands() {
  const Argument agent{"AGENT", required, "Its handle, such as @reviewer"};
  const Argument memory{"ID", required, "The memory's id"};
  return {{"memory", "Short facts that an agent is given at every wake"},
          {"memory list", "List an agent's memories", {agent}, list},
          {"memory add",
           "Have an agent remember a fact",
           {agent, {"TEXT", required, "The fact; - reads it from standard input"}},
           add},
          {"memory accept", "Accept a memory that is held", {memory}, accept},
          {"memory delete", "Delete a memory", {memory}, remove}};
}

}  // namespace karsa::cli
