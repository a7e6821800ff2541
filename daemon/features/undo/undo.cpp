#include "features/undo/undo.hpp"

#include "features/projects/projects.hpp"
#include "features/undo/tool_times.hpp"

namespace karsa {
namespace {

// A snapshot holds what the folder held, so an agent needs the right to change that folder as of now.
void require_own_run(const Call& call, const Document& run, const SnapshotPlace& place) {
  if (run["user_id"] != call.caller.user.str()) fail(Reason::forbidden, "an agent may diff and undo only its own runs");
  const auto here = plan_placement(call.tx.db, standing_of(get_document(call.tx.db, call.caller.run.str())));
  if (writable_place_of(here) != place)
    fail(Reason::forbidden, "an agent may diff and undo only in the folder where it works and may write now");
}

SnapshotPlace place_of(const Call& call, const Document& run) {
  auto& db = call.tx.db;
  SnapshotPlace place{run.project, WorkspaceId(run["workspace_id"].text())};
  const auto project = get_document(db, run.project.str());
  if (run["fn_id"] || (!place.workspace && !project["path"]))
    fail(Reason::not_found, "{} had no project folder or workspace, so it has no snapshot", run.id);
  if (!place.workspace) place.project_folder = shared_by(db, project.creator().str(), project["path"].text(), true);
  if (call.caller.is_agent()) require_own_run(call, run, place);
  return place;
}

json::value ask_about(Call& call, const Document& run, json::object request) {
  request["run"] = run.id;
  request["tool_times"] = tool_times_of(call.tx.db, run);
  return call.then([&snapshots = call.services.snapshots, place = place_of(call, run), request = std::move(request),
                    is_marked = cause_of(run).outside]() -> Call::Step {
    return [result = snapshots.ask(place, request), is_marked](Call& next) mutable {
      if (is_marked) next.outside_source = "the changes of a run that had read outside text";
      return std::move(result);
    };
  });
}

struct DiffRun {
  static constexpr OpInfo info{
      "karsa/run/diff", Access::members, Mode::read, Base::project,
      "What a run changed in its project's folder or its workspace: `{total, changes: [{path, change, kind, from?, "
      "old_mode?, mode?, not_kept?, by_others?, patch?}], flagged, skipped: [{path, why}], overlaps, is_cut}`. An "
      "agent "
      "can see only its own runs, in the place where it works."};
  Param<std::string> id{"The run."};
  OptionalParam<bool> stat{"Leave out the patches."};

  json::value run(Call& call) const {
    return ask_about(call, runs().find(call, *id), {{"do", "diff"}, {"patches", !stat->value_or(false)}});
  }
};
BOOST_DESCRIBE_STRUCT(DiffRun, (), (id, stat))

struct UndoRun {
  static constexpr OpInfo info{
      "karsa/run/undo", Access::members, Mode::write, Base::project,
      "Take back what a run changed in its folder, and keep later edits: `{applied, total, steps: [{path, action}], "
      "conflicts: [{path, why}], by_others, generated, overlaps}`. With conflicts or overlaps it changes nothing "
      "unless "
      "confirmed. An agent can undo only its own runs, in the place where it works."};
  Param<std::string> id{"The run, which must have ended."};
  OptionalParam<bool> confirm{"Go ahead despite overlaps and conflicts. Files in conflict are still left alone."};
  OptionalParam<bool> all{"Also take back the changes that look like someone else's."};
  OptionalParam<bool> redo{"Take back the latest undo of this run instead."};
  OptionalParam<bool> dry_run{"Only say what it would do."};

  json::value run(Call& call) const {
    const auto target = runs().find(call, *id);
    auto result = ask_about(call, target,
                            {{"do", "undo"},
                             {"write", !dry_run->value_or(false)},
                             {"confirm", confirm->value_or(false)},
                             {"all", all->value_or(false)},
                             {"redo", redo->value_or(false)}});
    if (is_running(target))
      fail(Reason::conflict, "{0} is still running; wait for it, or end it with `karsa run cancel {0}`", target.id);
    call.is_unrepeatable = true;
    return result;
  }
};
BOOST_DESCRIBE_STRUCT(UndoRun, (), (id, confirm, all, redo, dry_run))

}  // namespace

std::optional<SnapshotPlace> writable_place_of(const Placement& placement) {
  if (placement.is_for_a_fn() || placement.reach.tools != ToolSet::full) return std::nullopt;
  if (placement.workspace) return SnapshotPlace{placement.project, placement.workspace->id};
  if (placement.project_folder) return SnapshotPlace{placement.project, {}, *placement.project_folder};
  return std::nullopt;
}

void declare_undo_ops(Registry& registry) {
  registry.add<DiffRun>();
  registry.add<UndoRun>();
}

}  // namespace karsa
