// karsa notify …
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"

namespace karsa::cli {
namespace {

int add(Invocation& invocation) {
  const auto notifier = invocation.call_server("karsa/notifier/create",
                                               {{"frontmatter", json::object{{"kind", invocation.param("--kind")}}},
                                                {"value", trim(text_argument(invocation.value("URL")))}});
  return invocation.report(notifier,
                           fmt::format("Added {}. A test message has gone to {}.", JsonView(notifier)["id"].text(),
                                       JsonView(notifier)["frontmatter"]["host"].text()));
}

int list(Invocation& invocation) {
  return print_list(invocation, invocation.call_server("karsa/notifier/list"),
                    {"NOTIFIER", "KIND", "HOST", "LAST ERROR"}, [](JsonView notifier) -> Row {
                      const auto fields = notifier["frontmatter"];
                      return {notifier["id"].string(), fields["kind"].string(), fields["host"].string(),
                              fields["last_error"].string()};
                    });
}

std::string chosen_notifier(Invocation& invocation) {
  if (invocation.has("ID")) return invocation.value("ID");
  const auto all = invocation.call_server("karsa/notifier/list").as_array();
  if (all.empty()) fail(Reason::not_found, "you have no notifier; `karsa notify add URL` adds one");
  if (all.size() > 1) throw UsageError("say which one; `karsa notify list` shows them");
  return JsonView(all.front())["id"].string();
}

int test(Invocation& invocation) {
  return invocation.report(invocation.call_server("karsa/notifier/test", {{"id", chosen_notifier(invocation)}}),
                           "Sent.");
}

int remove(Invocation& invocation) {
  return invocation.report(invocation.call_server("karsa/notifier/delete", {{"id", invocation.value("ID")}}),
                           "Removed.");
}

}  // namespace

Commands notify_commands() {
  return {{"notify", "Send your notifications on to a phone"},
          {"notify add",
           "Add an ntfy topic or a webhook, if a test message reaches it",
           {{"URL", required, "It is kept as a secret; - reads it from standard input"},
            {"--kind", optional, "ntfy or webhook; by default ntfy if the host's name has that in it"}},
           add},
          {"notify list", "List where your notifications go", {}, list},
          {"notify test", "Send a test message", {{"ID", optional, "The notifier, if you have several"}}, test},
          {"notify remove", "Stop sending to a notifier", {{"ID", required, "The notifier"}}, remove}};
}

}  // namespace karsa::cli
