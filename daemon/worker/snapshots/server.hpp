// `karsa-worker snapshots`. A request is a line of JSON: `{do, run, running: [the runs under way in this folder]}`.
//
//   open    takes the snapshot before the run.
//   close   takes the one after it, unless `idle`, and gives `{counts, flagged}`.
//   diff    with `patches` and `tool_times`, gives the result of karsa/run/diff.
//   undo    with `write`, `confirm`, `all`, `redo` and `tool_times`, gives that of karsa/run/undo.
//
// A refusal is `{error: {reason, message}}`. After `{retired: true}` the request is for a new worker.
#pragma once

#include "worker/snapshots/camera.hpp"
#include "worker/snapshots/description.hpp"
#include "worker/snapshots/reversal.hpp"
#include "worker/snapshots/spans.hpp"

namespace karsa::snapshots {

class Keeper {
 public:
  Keeper(const fs::path& folder, const fs::path& store, const Limits& limits = {})
      : limits_(limits),
        folder_(folder),
        archive_(store, limits),
        camera_(folder_, archive_, limits),
        spans_(archive_) {}
  Keeper(const Keeper&) = delete;

  json::object answer(JsonView request);

 private:
  Generation take(JsonView request);
  json::object close(const RunId& run, JsonView request);
  json::object diff(const RunId& run, JsonView request);
  json::object undo(const RunId& run, JsonView request);
  Span span_of(const RunId& run);
  std::vector<Change> changes_in(const Span& span);
  std::vector<Change> still_to_undo(const Span& span);
  json::array overlaps_of(const Span& span);

  Limits limits_;
  Folder folder_;
  Archive archive_;
  Camera camera_;
  Spans spans_;
};

// On standard input and output.
void serve(const fs::path& folder, const fs::path& store);

}  // namespace karsa::snapshots
