// karsa connection …
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

int add(Invocation& invocation) {
  json::array classes;
  for (const auto& [path, kind] : invocation.pairs("--class"))
    classes.push_back(json::object{{"path", path}, {"class", kind}});
  const auto connection = create_with_body(invocation, "connection",
                                           {{"_slug", invocation.value("NAME")},
                                            {"base_url", invocation.value("--url")},
                                            {"secret_id", invocation.param("--secret")},
                                            {"header", invocation.param("--header")},
                                            {"user_id", invocation.param("--agent")},
                                            {"classes", classes}});
  return invocation.report(connection,
                           fmt::format("Added {}. Agents call it with karsa/http/request, and never see its key.",
                                       JsonView(connection)["frontmatter"]["_slug"].text()));
}

int list(Invocation& invocation) {
  Handles handles(invocation);
  return print_list(invocation, json::value(invocation.list_all("connection")),
                    {"CONNECTION", "URL", "FOR", "SECRET", "CLASSES"}, [&](JsonView connection) -> Row {
                      const auto fields = connection["frontmatter"];
                      return {fields["_slug"].string(), fields["base_url"].string(),
                              fields["user_id"] ? handles.of(fields["user_id"]) : "all", fields["secret_id"].string(),
                              lines_of(fields["classes"], [](JsonView rule) {
                                return rule["path"].string() + "=" + rule["class"].string();
                              })};
                    });
}

int remove(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/connection/delete", {{"id", invocation.value("NAME")}}),
                           "Removed. Its secret stays.");
}

}  // namespace

Commands connection_commands() {
  const Argument name{"NAME", required, "The connection's name, such as github"};
  return {{"connection", "HTTP APIs that agents call through the gate"},
          {"connection add",
           "Let agents call an API, with a key that Karsa adds",
           {name,
            {"--url", required, "Requests stay below it"},
            {"--secret", optional, "The id of the secret that holds its key"},
            {"--header", optional,
             "Where the key goes: a header's name, or a line with {secret} in it; a bearer token by default"},
            {"--agent", optional, "For this agent alone"},
            {"--class", repeated, "PATH=CLASS raises the class of writes below a path, as in /v1/charges=finance"}},
           add},
          {"connection list", "List the connections", {}, list},
          {"connection remove", "Remove a connection", {name}, remove}};
}

}  // namespace karsa::cli
