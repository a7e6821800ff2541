// karsa workspace …, and karsa commit
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/listings.hpp"
#include "cli/commands/peer.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

int commit(Invocation& invocation) {
  std::error_code deleted;
  const auto directory = invocation.endpoint().tunnel ? "" : fs::current_path(deleted).string();
  std::string message;
  for (const auto& paragraph : invocation.values("--message")) message += text_argument(paragraph) + "\n\n";
  if (message.empty()) throw UsageError("give the commit message with -m");
  const auto& paths = invocation.values("PATH");
  const auto reply = invocation.call("karsa/git/commit", {{"message", trim(message)},
                                                          {"paths", json::array(paths.begin(), paths.end())},
                                                          {"directory", text_or_null(directory)}});
  const JsonView made(reply);
  return invocation.report(reply,
                           trim(fmt::format("Committed {} on {}.\n{}{}", short_commit(made["commit"]),
                                            made["branch"] ? made["branch"].text() : "no branch", listed_changes(made),
                                            listed("Left out, as repositories of their own", made["nested"]))));
}

int create(Invocation& invocation) {
  json::object fields{{"_slug", invocation.value("NAME")}};
  if (invocation.has("--from")) fields["from"] = invocation.value("--from");
  const auto made = invocation.call("karsa/workspace/create", {{"frontmatter", fields}});
  const auto workspace = JsonView(made)["frontmatter"];
  if (const auto note = JsonView(made)["_note"]) return invocation.report(made, note.text());
  return invocation.report(
      made, fmt::format("Created the workspace {}, on the branch {} from {}. Its agents see it at {}.",
                        workspace["_slug"].text(), workspace["branch"].text(), short_commit(workspace["base"]),
                        workspace["path"].text()));
}

int show(Invocation& invocation) {
  auto found = get_named(invocation, "workspace", "NAME");
  auto status = invocation.call("karsa/peer/status", {{"workspace", found.at("id")}});
  found.as_object()["status"] = std::move(status);
  if (invocation.printed_json(found)) return 0;
  const JsonView shown(found);
  const auto workspace = shown["frontmatter"];
  print_fields({{"Workspace", fmt::format("{} ({})", workspace["_slug"].text(), shown["id"].text())},
                {"Path", workspace["path"].string()},
                {"Branch", workspace["branch"].string()},
                {"From", fmt::format("{} {}", short_commit(workspace["base"]), workspace["from"].text())},
                {"At", std::string(short_commit(shown["status"]["commit"]))},
                {"Landed", std::string(short_commit(workspace["landed"]))}});
  say(status_text(shown["status"]));
  return 0;
}

int land(Invocation& invocation) {
  const auto reply = invocation.call("karsa/workspace/land",
                                     {{"id", invocation.value("NAME")}, {"commit", invocation.param("--commit")}});
  const JsonView landed(reply);
  json::array comments;
  for (const JsonView comment : landed["open_comments"].items()) {
    const auto place = joined({comment["file"].string(), text_of(comment["line"])}, ":");
    comments.emplace_back(joined({comment["id"].string(), place, comment["text"].string()}, " "));
  }
  const json::value open = json::object{{"first", std::move(comments)}};
  return invocation.report(
      reply,
      fmt::format("Landed {0} as the branch {1}{2}. Your checkout is as it was.\n{3}{4}{5}"
                  "To read it: git diff ...{1}\nTo take it: git merge {1}",
                  short_commit(landed["commit"]), landed["branch"].text(),
                  landed["checked"].is_true() ? ", after the project's check passed" : "", listed_changes(landed),
                  listed("Not committed, and so left in the workspace", landed["uncommitted"]),
                  listed("Review comments that are still open", open)));
}

int remove(Invocation& invocation) {
  const auto name = invocation.value("NAME");
  if (invocation.has("--discard"))
    invocation.confirm(fmt::format("Delete the workspace {}, with any work in it that has not landed?", name));
  const auto removed =
      invocation.call("karsa/workspace/remove",
                      {{"id", name}, {"save", invocation.has("--save")}, {"discard", invocation.has("--discard")}});
  const json::value saved = json::object{{"first", removed.at("saved")}};
  return invocation.report(removed, trim(fmt::format("Removed the workspace {}.\n{}", name,
                                                     listed("Its unlanded work is on these branches", saved))));
}

}  // namespace

Commands workspace_commands() {
  const Argument name{"NAME", required, "The workspace"};
  return {{"commit",
           "Commit in your workspace or else in the project's folder, with you as the author",
           {{"-m,--message", repeated, "The message, or a paragraph of it; - reads standard input"},
            {"PATH", words, "Only these files and folders; by default, all that has changed"}},
           commit},
          {"workspace", "Checkouts of the project's repository, each on its own branch"},
          {"workspace create",
           "Make a workspace, and prepare it with the project's `copy` and `setup`",
           {{"NAME", required, "Letters, digits and hyphens"},
            {"--from", optional, "A branch, tag or commit of the project; HEAD by default"}},
           create},
          {"workspace list", "List the workspaces, with their progress notes", {}, list_workspaces},

          {"workspace show", "Show a workspace, and what of its work has not landed", {name}, show},
          {"workspace land",
           "Bring a workspace's commits into the project's repository, as the branch karsa/NAME",
           {name, {"--commit", optional, "Refuse unless the workspace is at this commit"}},
           land},
          {"workspace remove",
           "Delete a workspace; refused while it has work that has not landed",
           {name,
            {"--save", flag, "Keep such work in the project's repository, on branches below karsa/saved/"},
            {"--discard", flag, "Give such work up"}},
           remove}};
}

}  // namespace karsa::cli
