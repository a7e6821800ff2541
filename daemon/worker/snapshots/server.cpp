#include "worker/snapshots/server.hpp"

#include <iostream>
#include <set>

#include "base/error.hpp"
#include "base/utf8.hpp"
#include "worker/snapshots/restorer.hpp"

namespace karsa::snapshots {
namespace {

constexpr int64_t kMaxListedOmissions = 100;

void add_bounded(json::array& list, json::value item) {
  if (list.size() < kMaxListed) list.push_back(std::move(item));
}

json::object to_json(const Reversal& reversal) {
  json::array steps;
  json::array conflicts;
  json::array generated;
  for (const auto& path : reversal.generated) add_bounded(generated, json::value(to_utf8(path)));
  for (const auto& step : reversal.steps)
    add_bounded(steps, json::object{{"path", to_utf8(step.path)}, {"action", name_of(step.action)}});
  for (const auto& [path, why] : reversal.conflicts)
    add_bounded(conflicts, json::object{{"path", to_utf8(path)}, {"why", to_utf8(why)}});
  return {{"total", reversal.steps.size()},
          {"steps", std::move(steps)},
          {"conflicts", std::move(conflicts)},
          {"generated", std::move(generated)}};
}

}  // namespace

json::object Keeper::answer(JsonView request) {
  const RunId run(request["run"].text());
  if (request["do"] == "close") return close(run, request);
  if (request["do"] == "diff") return diff(run, request);
  if (request["do"] == "undo") return undo(run, request);
  spans_.prune(limits_.age);
  spans_.open(run, Deed::run, folder_.path(), take(request));
  return {};
}

Generation Keeper::take(JsonView request) {
  const auto generation = camera_.take();
  spans_.close_all_but(request["running"].strings(), generation);
  return generation;
}

json::object Keeper::close(const RunId& run, JsonView request) {
  request["idle"].is_true() ? spans_.close_idle(run) : spans_.close(run, take(request));
  const auto changes = changes_in(span_of(run));
  return {{"counts", counts_of(changes)}, {"flagged", flagged_in(changes)}};
}

json::object Keeper::diff(const RunId& run, JsonView request) {
  if (!span_of(run).last) take(request);
  const auto span = span_of(run);
  const auto changes = changes_in(span);
  auto reply = describe(archive_, changes, ToolTimes(request["tool_times"]),
                        request["patches"].is_true() ? Patches::with : Patches::without);
  json::array skipped;
  for (const auto& [path, omission] : archive_.omitted(span.last.value_or(archive_.latest()), kMaxListedOmissions))
    skipped.push_back(json::object{{"path", to_utf8(path)}, {"why", explain(omission)}});
  reply["skipped"] = std::move(skipped);
  reply["flagged"] = flagged_in(changes);
  reply["overlaps"] = overlaps_of(span);
  return reply;
}

json::object Keeper::undo(const RunId& run, JsonView request) {
  const auto now = take(request);
  auto span = span_of(run);
  if (!span.last) fail(Reason::conflict, "{} is still ending; try again in a moment", run);
  if (span.folder != folder_.path())
    fail(Reason::conflict, "{} worked in {}, which is no longer the project's folder", run, to_utf8(span.folder));
  const bool is_redo = request["redo"].is_true();
  if (is_redo) {
    const auto undos = spans_.of(run, Deed::undo);
    if (undos.empty()) fail(Reason::conflict, "{} has no undo to take back", run);
    span = undos.back();
  }
  auto changes = is_redo ? changes_in(span) : still_to_undo(span);
  const ToolTimes times(is_redo ? JsonView() : request["tool_times"]);
  json::array by_others;
  std::erase_if(changes, [&](const Change& change) {
    if (request["all"].is_true() || !times.rule_out(change)) return false;
    add_bounded(by_others, json::value(to_utf8(change.path)));
    return true;
  });
  auto reversal = plan_reversal(archive_, camera_.tree(), changes);
  auto overlaps = overlaps_of(span);
  const bool is_clear = reversal.conflicts.empty() && by_others.empty() && overlaps.empty();
  const bool applies = request["write"].is_true() && (is_clear || request["confirm"].is_true());
  if (applies && !reversal.steps.empty()) {
    spans_.open(run, is_redo ? Deed::redo : Deed::undo, folder_.path(), now);
    carry_out(reversal, folder_, archive_, camera_.tree());
    spans_.close(run, camera_.take());
  }
  if (applies && is_redo && reversal.conflicts.empty()) spans_.mark_redone(span);
  auto reply = to_json(reversal);
  reply["applied"] = applies;
  reply["by_others"] = std::move(by_others);
  reply["overlaps"] = std::move(overlaps);
  return reply;
}

Span Keeper::span_of(const RunId& run) {
  const auto found = spans_.of(run, Deed::run);
  if (found.empty())
    fail(Reason::not_found,
         "{} has no snapshot: it could not write here, its snapshot failed, or that was dropped for its age or size",
         run);
  return found.front();
}

std::vector<Change> Keeper::changes_in(const Span& span) {
  return archive_.changes(span.first, span.last.value_or(archive_.latest()));
}

// Merging a second time could take back more than the run did.
std::vector<Change> Keeper::still_to_undo(const Span& span) {
  std::set<std::string> undone;
  for (const auto& undo : spans_.of(span.run, Deed::undo)) {
    for (const auto& change : changes_in(undo)) undone.insert(change.path);
  }
  auto changes = changes_in(span);
  std::erase_if(changes, [&](const Change& change) { return undone.contains(change.path); });
  return changes;
}

json::array Keeper::overlaps_of(const Span& span) {
  json::array overlaps;
  if (span.is_uncertain && span.last != span.first)
    overlaps.emplace_back("its last snapshot was taken late, so edits made after it ended count as its own");
  for (const auto& other : spans_.overlapping(span)) {
    add_bounded(overlaps,
                json::value(fmt::format("{}{} was at work in the same folder, and its changes may be among these",
                                        other.deed == Deed::run ? "" : "an undo of ", other.run)));
  }
  return overlaps;
}

void serve(const fs::path& folder, const fs::path& store) {
  // A mount follows its folder when that is renamed or deleted, and then shows here under another name.
  const auto mounts = read_file("/proc/self/mountinfo");
  std::optional<Keeper> keeper;
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    json::object reply{{"retired", true}};
    try {
      if (read_file("/proc/self/mountinfo") == mounts) {
        if (!keeper) keeper.emplace(folder, store);
        reply = keeper->answer(parse_json_or_null(line));
      }
    } catch (const std::exception&) {
      const auto error = to_error(std::current_exception());
      reply = {{"error", json::object{{"reason", name_of(error.reason())}, {"message", to_utf8(error.what())}}}};
    }
    std::cout << json::serialize(reply) << '\n' << std::flush;
  }
}

}  // namespace karsa::snapshots
