// Committing for an agent, which cannot write the project's .git itself.
#include "base/text.hpp"
#include "features/teams/places.hpp"
#include "features/workspaces/ops.hpp"
#include "features/workspaces/workshop.hpp"
#include "features/workspaces/workspaces.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxMessageBytes = size_t{32} * 1024;

void require_right_to_write(const Call& call, const Workshop& workshop) {
  if (!workshop.caller_has_a_shell())
    fail(Reason::forbidden, "this agent, or one behind the work, has `tools: gateway`, which changes no files");
  const auto run = find_document(call.tx.db, call.caller.run.str());
  if (run && (*run)["fn_id"]) fail(Reason::forbidden, "a fn has no folder to commit in; hand the work to an agent");
}

// Not named create: the ledger would answer a second commit with the same message by the result of the first.
struct Commit {
  static constexpr OpInfo info{"karsa/git/commit", Access::members, Mode::write, Base::project,
                               "Commit in your workspace or else in the project's folder, with you as the author."};
  Param<std::string> message{"The commit message."};
  OptionalParam<std::vector<std::string>> paths{"Only these files and folders; by default, all that has changed."};
  OptionalParam<std::string> directory{"Where relative paths start; the top of the checkout by default."};

  json::value run(Call& call) const {
    if (trim(*message).empty()) fail(Reason::invalid, "the commit message is empty");
    if (message->size() > kMaxMessageBytes) fail(Reason::too_large, "a commit message has at most 32 KiB");
    const Workshop workshop(call);
    require_right_to_write(call, workshop);
    const auto workspace = find_document(call.tx.db, workspace_of_caller(call).str());
    if (workspace_of_caller(call) && !workspace) fail(Reason::not_found, "your workspace has been removed");
    const auto author = git_identity_of(get_document(call.tx.db, call.caller.user.str()));
    const json::object request{{"message", *message},
                               {"paths", paths_below(workspace ? (*workspace)["path"].string() : workshop.folder())},
                               {"name", author.name},
                               {"email", author.email}};
    return call.then([=]() -> Call::Step {
      auto made = workspace ? workshop.in_workspace(GitVerb::commit, *workspace, request)
                            : workshop.in_project(GitVerb::commit, request);
      return [made = std::move(made)](Call& /*next*/) { return made; };
    });
  }

  json::array paths_below(const std::string& top) const {
    const auto from = directory->value_or(top);
    json::array relative;
    for (const auto& path : paths->value_or(std::vector<std::string>{}))
      relative.emplace_back(path_in_tree(path, top, from));
    if (relative.empty() && !(from + "/").starts_with(top + "/"))
      fail(Reason::invalid, "this commits in {}, and you are in {}; change folder first", top, excerpt(from, 200));
    return relative;
  }
};
BOOST_DESCRIBE_STRUCT(Commit, (), (message, paths, directory))

}  // namespace

void declare_commit_ops(Registry& registry) { registry.add<Commit>(); }

}  // namespace karsa
