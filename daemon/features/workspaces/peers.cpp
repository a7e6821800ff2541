// A sibling workspace's live work, committed or not.
#include "features/teams/places.hpp"
#include "features/workspaces/ops.hpp"
#include "features/workspaces/workshop.hpp"
#include "features/workspaces/workspaces.hpp"

namespace karsa {
namespace {

constexpr int64_t kDefaultTestSeconds = 600;

json::value look_into(Call& call, const Document& workspace, GitVerb verb, json::object request = {}) {
  return call.then([=, workshop = Workshop(call), request = std::move(request)]() -> Call::Step {
    auto seen = workshop.in_workspace(verb, workspace, request);
    return [=, seen = std::move(seen)](Call& next) { return with_authors(still_there(next, workspace), seen); };
  });
}

std::string path_in(const Document& workspace, std::string_view given) {
  return path_in_tree(given, workspace["path"].string(), workspace["path"].string());
}

struct ListPeers {
  static constexpr OpInfo info{"karsa/peer/list", Access::members, Mode::read, Base::project,
                               "The project's workspaces, with who has worked there and their progress notes."};

  static json::value run(Call& call) {
    json::array peers;
    for (const auto& workspace : list_documents(call.tx.db, {in_collection(call.project, "workspace")})) {
      json::array workers;
      for (const JsonView id : workspace["_workers"].items()) {
        if (const auto agent = find_document(call.tx.db, id.text())) workers.emplace_back("@" + agent->slug());
      }
      json::object peer{{"id", workspace.id},
                        {"name", workspace.slug()},
                        {"branch", workspace["branch"].value()},
                        {"landed", workspace["landed"].value()},
                        {"is_yours", workspace_of_caller(call).str() == workspace.id},
                        {"workers", std::move(workers)}};
      add_progress(call, WorkspaceId(workspace.id), peer);
      peers.emplace_back(std::move(peer));
    }
    return peers;
  }
};
BOOST_DESCRIBE_STRUCT(ListPeers, (), ())

struct PeerStatus {
  static constexpr OpInfo info{"karsa/peer/status", Access::members, Mode::read, Base::project,
                               "What a workspace has changed since it began, and what of that is not committed or "
                               "not landed."};
  Param<std::string> workspace{"Its name or id."};

  json::value run(Call& call) const { return look_into(call, workspaces().find(call, *workspace), GitVerb::survey); }
};
BOOST_DESCRIBE_STRUCT(PeerStatus, (), (workspace))

struct PeerDiff {
  static constexpr OpInfo info{"karsa/peer/diff", Access::members, Mode::read, Base::project,
                               "A workspace's work since it began, committed or not, as a patch of up to 512 KiB."};
  Param<std::string> workspace{"Its name or id."};
  OptionalParam<std::vector<std::string>> paths{"Only these files and folders."};

  json::value run(Call& call) const {
    const auto peer = workspaces().find(call, *workspace);
    json::array only;
    for (const auto& path : paths->value_or(std::vector<std::string>{})) only.emplace_back(path_in(peer, path));
    return look_into(call, peer, GitVerb::diff, {{"paths", std::move(only)}});
  }
};
BOOST_DESCRIBE_STRUCT(PeerDiff, (), (workspace, paths))

struct PeerRead {
  static constexpr OpInfo info{"karsa/peer/read", Access::members, Mode::read, Base::project,
                               "A text file of a workspace as it is now, up to 512 KiB at a time."};
  Param<std::string> workspace{"Its name or id."};
  Param<std::string> path{"The file, from the top of the workspace."};
  OptionalParam<int64_t> offset{"The byte to start at: an earlier result's `next_offset`."};

  json::value run(Call& call) const {
    if (offset->value_or(0) < 0) fail(Reason::invalid, "`offset` cannot be negative");
    const auto peer = workspaces().find(call, *workspace);
    return look_into(call, peer, GitVerb::read, {{"path", path_in(peer, *path)}, {"offset", offset->value_or(0)}});
  }
};
BOOST_DESCRIBE_STRUCT(PeerRead, (), (workspace, path, offset))

json::value test_merged(const Workshop& workshop, const Document& peer, const std::optional<Document>& own,
                        const std::vector<std::string>& command, Duration time_limit) {
  const auto parcel = workshop.scratch();
  const auto theirs = workshop.gather(peer, parcel, "live");
  const auto ours = !own                 ? workshop.in_project(GitVerb::fill, {})
                    : own->id == peer.id ? theirs
                                         : workshop.gather(*own, parcel, "live");
  auto ended = workshop.try_out(parcel,
                                {{"commit", JsonView(ours)["commit"].value()},
                                 {"merge", JsonView(theirs)["commit"].value()},
                                 {"branch", peer["branch"].value()}},
                                peer.slug(), command, time_limit);
  const bool has_passed = !JsonView(ended)["failure"] && !JsonView(ended)["conflicts"];
  ended.as_object()["passed"] = has_passed;
  ended.as_object()["merged_with"] = own ? "the workspace " + own->slug() : "the project's HEAD";
  return ended;
}

struct PeerTest {
  static constexpr OpInfo info{"karsa/peer/test", Access::members, Mode::write, Base::project,
                               "Merge a workspace's live work with that of yours, or else with the project's HEAD, in "
                               "a throwaway tree, and run a command there without your keys or rights."};
  Param<std::string> workspace{"Its name or id."};
  Param<std::vector<std::string>> command{"The program and its arguments."};
  OptionalParam<int64_t> timeout{"In seconds: 600 by default, and at most 1,800."};

  json::value run(Call& call) const {
    if (command->empty()) fail(Reason::invalid, "`command` is empty");
    const auto seconds = timeout->value_or(kDefaultTestSeconds);
    if (seconds < 1 || seconds > Workshop::kLongestCommand / std::chrono::seconds(1))
      fail(Reason::invalid, "`timeout` is 1 to 1,800 seconds");
    const auto peer = workspaces().find(call, *workspace);
    const auto own = find_document(call.tx.db, workspace_of_caller(call).str());
    Workshop workshop(call);
    if (!workshop.caller_has_a_shell())
      fail(Reason::forbidden, "this agent, or one behind the work, has `tools: gateway`, which runs no commands");
    workshop.admit_code_of(call.tx.db, peer);
    if (own) workshop.admit_code_of(call.tx.db, *own);
    return call.then([=, words = *command]() -> Call::Step {
      auto ended = with_authors(peer, test_merged(workshop, peer, own, words, std::chrono::seconds(seconds)));
      return [ended = std::move(ended)](Call& /*next*/) { return ended; };
    });
  }
};
BOOST_DESCRIBE_STRUCT(PeerTest, (), (workspace, command, timeout))

}  // namespace

void declare_peer_ops(Registry& registry) {
  registry.add<ListPeers>();
  registry.add<PeerStatus>();
  registry.add<PeerDiff>();
  registry.add<PeerRead>();
  registry.add<PeerTest>();
}

}  // namespace karsa
