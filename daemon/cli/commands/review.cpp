// karsa review …
#include "base/text.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/listings.hpp"
#include "cli/commands/team.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

int request(Invocation& invocation) {
  return report_sent(invocation,
                     invocation.call("karsa/review/request", {{"to", invocation.value("ADDRESS")},
                                                              {"focus", invocation.param("--focus")},
                                                              {"workspace", invocation.param("--workspace")}}));
}

int add(Invocation& invocation) {
  const auto comment = invocation.call("karsa/review/add", {{"text", text_given(invocation)},
                                                            {"file", invocation.param("--file")},
                                                            {"line", invocation.number("--line")},
                                                            {"workspace", invocation.param("--workspace")}});
  return invocation.report(comment, fmt::format("Added {}, at {}.", JsonView(comment)["id"].text(),
                                                short_commit(JsonView(comment)["frontmatter"]["commit"])));
}

int resolve(Invocation& invocation) {
  return invocation.report(
      invocation.call("karsa/review/resolve", {{"id", invocation.value("ID")}, {"reply", invocation.param("--reply")}}),
      "Resolved.");
}

int list(Invocation& invocation) {
  std::vector<std::string> conditions{invocation.has("--all") ? "" : "status = 'open'"};
  if (invocation.has("--workspace"))
    conditions.push_back(refers_to(invocation, "workspace_id", "workspace", "--workspace"));
  const json::value comments = invocation.list_all("review", {{"q", text_or_null(joined(conditions, " and "))}});
  if (invocation.printed_json(comments)) return 0;
  if (comments.as_array().empty()) say(invocation.has("--all") ? "There are no comments." : "No comment is open.");
  std::map<std::string, std::string> names;
  for (const JsonView workspace : invocation.list_all("workspace"))
    names[workspace["id"].string()] = workspace["frontmatter"]["_slug"].text();
  // Not a table, which would cut the comments short.
  Handles handles(invocation);
  for (const JsonView comment : comments.as_array()) {
    const auto fields = comment["frontmatter"];
    say(joined({comment["id"].string(), fields["status"].string(), names[fields["workspace_id"].string()],
                joined({fields["file"].string(), text_of(fields["line"])}, ":"),
                std::string(short_commit(fields["commit"])), handles.of(fields["_created_by"])},
               "  "));
    say("  " +
        replace_all(joined({comment["body"].string(),
                            fields["reply"] ? handles.of(fields["resolved_by"]) + ": " + fields["reply"].string() : ""},
                           "\n"),
                    "\n", "\n  "));
  }
  return 0;
}

}  // namespace

Commands review_commands() {
  return {{"review", "Reviews of workspaces, and their comments"},
          {"review request",
           "Ask for a review of a workspace",
           {{"ADDRESS", required, "Such as @reviewer"},
            {"--focus", optional, "What to look at most"},
            {"--workspace", optional, "Yours by default"}},
           request},
          {"review add",
           "Comment on a workspace's current commit; it wakes the author",
           {{"--file", optional, "A path in the workspace"},
            {"--line", optional, "A line of that file"},
            {"--workspace", optional, "By default the one that you are asked to review, or else yours"},
            {"TEXT", words, "The comment"}},
           add},
          {"review resolve",
           "Resolve a comment",
           {{"ID", required, "The comment"}, {"--reply", optional, "What was done about it"}},
           resolve},
          {"review list",
           "List the open comments",
           {{"--workspace", optional, "Only this one's"}, {"--all", flag, "The resolved ones too"}},
           list}};
}

}  // namespace karsa::cli
