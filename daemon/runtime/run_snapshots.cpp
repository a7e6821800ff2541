#include "runtime/run_snapshots.hpp"

#include <fmt/format.h>

#include "base/printable.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxNamed = 10;
constexpr size_t kNameColumns = 120;

std::string named(JsonView paths) {
  std::vector<std::string> names;
  for (const JsonView path : paths.items().first(std::min(paths.items().size(), kMaxNamed)))
    names.push_back(json::serialize(json::value(one_line(path.text(), kNameColumns))));
  return fmt::format("{}{}", fmt::join(names, ", "), paths.items().size() > kMaxNamed ? " and more" : "");
}

std::string warning_about(JsonView flagged, const RunId& run) {
  std::vector<std::string> deeds;
  if (!flagged["self_running"].items().empty())
    deeds.push_back("changed files that run by themselves: " + named(flagged["self_running"]));
  if (!flagged["repositories"].items().empty())
    deeds.push_back("made a .git, whose hooks and settings your git would obey: " + named(flagged["repositories"]));
  if (deeds.empty()) return "";
  return fmt::format("Karsa: this run {}. See `karsa run diff {}`.", fmt::join(deeds, "; and it "), run);
}

}  // namespace

void RunSnapshots::take_first(const Placement& placement, std::shared_ptr<void> owner) {
  if (place_) return;
  place_ = writable_place_of(placement);
  if (!place_) return;
  is_taking_first_ = true;
  snapshots_.open(*place_, run_,
                  [this, owner = std::move(owner)](const json::value& /*reply*/, const std::string& failure) {
                    is_taking_first_ = false;
                    first_failure_ = failure;
                    for (const auto& then : std::exchange(waiting_, {})) then();
                  });
}

void RunSnapshots::after_first(std::function<void()> then) {
  is_taking_first_ ? waiting_.push_back(std::move(then)) : then();
}

void RunSnapshots::finish(RunEnding ending, Outcome outcome, std::function<void()> then) {
  if (!place_ || ending == RunEnding::idle) {
    if (place_) snapshots_.close(*place_, run_, ending, [](const json::value&, const std::string&) {});
    recorder_.finish(std::move(outcome));
    return then();
  }
  if (outcome.status == RunStatus::interrupted) recorder_.flush();  // Karsa may stop before the snapshot is done
  snapshots_.close(*place_, run_, ending,
                   [this, outcome = std::move(outcome), then = std::move(then)](const json::value& changes,
                                                                                const std::string& failure) {
                     note(changes, failure);
                     recorder_.finish(outcome);
                     then();
                   });
}

void RunSnapshots::note(JsonView changes, const std::string& failure) {
  auto& report = recorder_.report();
  if (!first_failure_.empty()) {
    report.changes = {{"no_snapshot", true}};
    report.warning = fmt::format("Karsa: this run cannot be undone, since its snapshot failed: {}", first_failure_);
  } else if (!failure.empty()) {
    report.warning = fmt::format("Karsa: the snapshot after this run failed, so it may not be undone: {}", failure);
  } else {
    report.changes = changes["counts"].object();
    report.warning = warning_about(changes["flagged"], run_);
  }
  if (!report.warning.empty()) recorder_.add_entry(EntryKind::notice, report.warning);
}

}  // namespace karsa
