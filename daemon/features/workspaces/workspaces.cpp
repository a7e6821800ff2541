#include "features/workspaces/workspaces.hpp"

#include "base/text.hpp"
#include "features/workspaces/ops.hpp"
#include "features/workspaces/workshop.hpp"

namespace karsa {
namespace {

constexpr int64_t kMaxWorkspaces = 100;

using Then = std::function<json::value(Call&, const Document&)>;
enum class IfTaken : uint8_t { refuse, use_that };

// Not by a prefix of the id, since `ws` is a fair name for a new one.
std::optional<Document> named(const Call& call, std::string_view slug) {
  return first_document(call.tx.db, in_collection(call.project, "workspace").also(field_is("_slug", slug)));
}

[[noreturn]] void refuse_taken(const Document& workspace) {
  fail(Reason::conflict, "there is already a workspace {}; choose another name, or remove that one", workspace.slug());
}

void make_folder(const Workshop& workshop, Document& workspace) {
  auto tree = workshop.scratch(WorkspaceId(workspace.id));
  const auto made = workshop.in_project(GitVerb::create,
                                        {{"from", workspace["from"].value()}, {"branch", workspace["branch"].value()}},
                                        {{tree.id(), kNewTreePlace, Tree::Use::make}});
  workspace.set("base", JsonView(made)["commit"].value());
  workspace.set("_copied", JsonView(made)["copied"].value());
  if (!workspace["from"]) workspace.set("from", JsonView(made)["source_branch"].value());
  if (const auto failed = workshop.set_up(tree.id(), workspace.slug()); !failed.is_null())
    fail(Reason::invalid, "no workspace was made, since the project's `setup` failed: {}", account_of_failure(failed));
  tree.keep();
}

// The document is stored only when its folder is whole, and `then` has a transaction of its own: whatever that
// throws, folder and document exist together or not at all.
json::value record_then(Call& call, Document workspace, IfTaken if_taken, const Then& then) {
  const auto rival = named(call, workspace.slug());
  if (!rival) insert_document(call.tx, workspace, call.caller.user);
  return call.then([=, workshop = Workshop(call)]() -> Call::Step {
    if (rival) {
      const auto unwanted = workshop.scratch(WorkspaceId(workspace.id));
      if (if_taken == IfTaken::refuse) refuse_taken(workspace);
    }
    return [=](Call& next) { return then(next, still_there(next, rival.value_or(workspace))); };
  });
}

json::value create_then(Call& call, Document workspace, IfTaken if_taken, Then then) {
  if (count_documents(call.tx.db, in_collection(call.project, "workspace")) >= kMaxWorkspaces)
    fail(Reason::too_large, "a project has at most {} workspaces; see `karsa workspace remove`", kMaxWorkspaces);
  workspace.frontmatter["branch"] = "karsa/" + workspace.slug();
  workspace.frontmatter["path"] = Workspace{.name = workspace.slug()}.path();
  return call.then([workshop = Workshop(call), workspace = std::move(workspace), if_taken,
                    then = std::move(then)]() mutable -> Call::Step {
    make_folder(workshop, workspace);
    return [=](Call& next) { return record_then(next, workspace, if_taken, then); };
  });
}

json::value create(Call& call, Draft draft) {
  auto& workspace = draft.document;
  if (!workspace["_slug"]) fail(Reason::invalid, "a workspace needs a name, as `_slug`");
  if (named(call, workspace.slug())) refuse_taken(workspace);
  const auto from = workspace["from"].text();
  if (workspace["from"] && (from.empty() || from.starts_with('-') || from.contains('\0')))
    fail(Reason::invalid, "'{}' is not the name of a branch, a tag or a commit", excerpt(from, 60));
  return create_then(call, std::move(workspace), IfTaken::refuse,
                     [](Call& /*next*/, const Document& made) { return to_json(made); });
}

}  // namespace

const Collection& workspaces() {
  static const Collection collection{
      .name = "workspace",
      .id_prefix = "ws",
      .help = "A checkout of the project's repository, on its own branch.",
      .fields = {{.name = "_slug", .help = "Its name."},
                 {.name = "from", .help = "The project's branch, tag or commit that it starts from; HEAD by default."},
                 {.name = "branch", .help = "Its branch, there and once it has landed.", .stamped = true},
                 {.name = "path", .help = "Where its agents see it.", .stamped = true},
                 {.name = "base", .help = "The commit that it started from.", .stamped = true},
                 {.name = "landed", .help = "The commit that was last landed.", .stamped = true},
                 {.name = "_copied",
                  .type = JsonType::array,
                  .help = "What it got of the project's `copy`.",
                  .stamped = true},
                 {.name = "_workers",
                  .type = JsonType::array,
                  .help = "The agents that have run in it, the latest last.",
                  .stamped = true},
                 {.name = "_confined",
                  .type = JsonType::array,
                  .help = "The agents behind its runs that had no open network then.",
                  .stamped = true},
                 {.name = "_marked",
                  .type = JsonType::boolean,
                  .help = "A run under the outside mark has worked in it.",
                  .stamped = true}},
      .create = create,
      .remove = remove_workspace};
  return collection;
}

void declare_workspace_ops(Registry& registry) {
  declare_collection(registry, workspaces());
  declare_commit_ops(registry);
  declare_peer_ops(registry);
  declare_landing_ops(registry);
  declare_push_ops(registry);
}

json::value with_workspace(Call& call, std::string_view name, Then then) {
  // Making one runs the project's `setup`, which is no run that a grant could bound or end.
  if (name.starts_with("ws_") || call.caller.is_guest) return then(call, workspaces().find(call, name));
  const auto slug = to_slug(name);
  if (const auto found = named(call, slug)) return then(call, *found);
  return create_then(call, workspaces().blank(call.project, {{"_slug", slug}}), IfTaken::use_that, std::move(then));
}

WorkspaceId workspace_to_be(const Call& call, std::string_view name) {
  if (name.starts_with("ws_")) return WorkspaceId(workspaces().find(call, name).id);
  const auto found = named(call, to_slug(name));
  return WorkspaceId(found ? found->id : "ws_new");
}

json::value with_head_of(Call& call, const Document& workspace,
                         std::function<json::value(Call&, const std::string& commit)> then) {
  return call.then([workshop = Workshop(call), workspace, then = std::move(then)]() -> Call::Step {
    const auto head = workshop.in_workspace(GitVerb::head, workspace);
    return [=](Call& next) {
      still_there(next, workspace);
      return then(next, JsonView(head)["commit"].string());
    };
  });
}

Document still_there(const Call& call, const Document& workspace) {
  auto current = find_document(call.tx.db, workspace.id);
  if (!current) fail(Reason::not_found, "the workspace {} has been removed meanwhile", workspace.slug());
  return std::move(*current);
}

json::value with_authors(const Document& workspace, json::value result) {
  if (workspace["_workers"]) result.as_object()["_authors"] = workspace["_workers"].value();
  if (workspace["_marked"].is_true()) result.as_object()["_outside"] = true;
  return result;
}

std::string path_in_tree(std::string_view given, const std::string& top, const std::string& from) {
  const auto whole = (fs::path(from) / given).lexically_normal().string() + "/";
  if (given.empty() || given.contains('\0') || !whole.starts_with(top + "/"))
    fail(Reason::invalid, "'{}' is not a path in {}", excerpt(given, 200), top);
  auto path = whole.substr(top.size() + 1);
  path.erase(path.find_last_not_of('/') + 1);
  return path.empty() ? "." : path;
}

}  // namespace karsa
