// Changes as the API shows them.
#pragma once

#include "base/json.hpp"
#include "worker/snapshots/archive.hpp"

namespace karsa::snapshots {

// Lists in a reply end here; `total` has the whole count.
inline constexpr size_t kMaxListed = 2000;

// When a run's tools were at work: pairs of milliseconds, or null for all the time.
class ToolTimes {
 public:
  explicit ToolTimes(JsonView pairs) : pairs_(pairs) {}
  // A removal leaves no time behind, so it always counts as the run's.
  bool rule_out(const Change& change) const;

 private:
  JsonView pairs_;
};

// `{added, changed, removed}`, or nothing.
json::object counts_of(const std::vector<Change>& changes);
// `{self_running, repositories}`
json::object flagged_in(const std::vector<Change>& changes);

enum class Patches : uint8_t { without, with };
// `{total, changes, is_cut}`
json::object describe(Archive& archive, const std::vector<Change>& changes, const ToolTimes& times, Patches patches);

}  // namespace karsa::snapshots
