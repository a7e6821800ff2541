// karsa audit …
#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

// A call's whole hash would push its destination off the screen.
std::string with_short_hash(std::string_view detail) {
  std::vector<std::string> words;
  for (const auto word : split(detail, ' ')) {
    const bool is_hash = word.size() == 64 && word.find_first_not_of("0123456789abcdef") == std::string_view::npos;
    words.emplace_back(is_hash ? word.substr(0, 8) : word);
  }
  return fmt::format("{}", fmt::join(words, " "));
}

int list(Invocation& invocation) {
  const auto rows = invocation.call("karsa/audit/list", {{"agent", invocation.param("--agent")},
                                                         {"before", invocation.number("--before")},
                                                         {"limit", invocation.number_or("--limit", 50)}});
  Handles handles(invocation);
  return print_list(invocation, rows, {"ROW", "AT", "WHO", "RUN", "KIND", "CLASS", "ACTION", "RESULT", "DETAIL"},
                    [&](JsonView row) -> Row {
                      return {text_of(row["seq"]),    row["at"].string(),     handles.of(row["actor"]),
                              row["run"].string(),    row["kind"].string(),   row["class"].string(),
                              row["action"].string(), row["result"].string(), with_short_hash(row["detail"].text())};
                    });
}

int verify(Invocation& invocation) {
  for (json::value after;;) {
    const auto result =
        invocation.call_server("karsa/audit/verify", {{"expect", invocation.param("--expect")}, {"after", after}});
    const JsonView verdict(result);
    if (!verdict["ok"].is_true()) {
      invocation.report(result, fmt::format("The audit log is broken. The first bad row is {}: {}",
                                            verdict["first_bad_row"].integer(), verdict["fault"].text()));
      return 1;
    }
    if (verdict["complete"].is_true())
      return invocation.report(result, fmt::format("The audit log is intact. Its head is {}", verdict["head"].text()));
    after = verdict["head"].value();
  }
}

}  // namespace

Commands audit_commands() {
  return {{"audit", "The record of what agents did and people decided"},
          {"audit list",
           "List the project's latest rows",
           {{"--agent", optional, "Only this agent's"},
            {"--before", optional, "Only those before this row"},
            {"-n,--limit", optional, "How many; 50 by default"}},
           list},
          {"audit verify",
           "Check the whole chain of hashes, and name the first bad row",
           {{"--expect", optional, "ROW:HASH, a head from the journal that the chain must still hold"}},
           verify}};
}

}  // namespace karsa::cli
