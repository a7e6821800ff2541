#include "worker/snapshots/reversal.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <ranges>

#include "worker/snapshots/text.hpp"

namespace karsa::snapshots {
namespace {

std::string lacking_copy(const State& state) {
  if (!state || state->is_kept()) return "";
  return fmt::format("snapshots have no copy of it: {}", explain(state->omission));
}

class Planner {
 public:
  Planner(Archive& archive, const Tree& now) : archive_(archive), now_(now) {}

  Reversal plan(const std::vector<Change>& changes) {
    // What is in a folder comes first, since the folder can go only if all of that does.
    for (const auto& change : std::views::reverse(changes)) consider(change);
    Reversal reversal{.generated = generated_};
    for (auto step = steps_.begin(); step != steps_.end();) {
      if (!step->second.wanted || will_be_folder(parent_of(step->first))) {
        reversal.steps.push_back(step++->second);
      } else {
        conflicts_[step->first] = "its folder is no longer there";
        step = steps_.erase(step);
      }
    }
    for (const auto& [path, why] : conflicts_) reversal.conflicts.push_back({path, why});
    return reversal;
  }

 private:
  void consider(const Change& change) {
    const auto& [path, before, after] = change;
    const auto current = now_.find(path);
    if (same(current, before)) return;
    if (!before && current->omission == Omission::generated) return generated_.push_back(path);
    if (same_content(before, after) || same_content(current, before)) return put_mode_back(change, current);
    if (same_content(current, after)) return put_back(change, current);
    if (!current) return give_up(path, "it was removed later");
    if (!after) return give_up(path, "it was made again later");
    if (!before) return give_up(path, "it was edited later");
    const auto texts = std::array{text_of(archive_, current), text_of(archive_, after), text_of(archive_, before)};
    if (!texts[0] || !texts[1] || !texts[2]) return give_up(path, "it was changed later, and cannot be merged");
    const auto merged = merge(*texts[0], *texts[1], *texts[2]);
    if (!merged) return give_up(path, "the same lines were edited later");
    auto wanted = current;
    wanted->content = archive_.keep(*merged);
    wanted->mode = mode_for(change, *current);
    if (!same(wanted, current)) steps_.insert({path, {path, Action::merge, current, wanted}});
  }

  // A later chmod stays.
  static mode_t mode_for(const Change& change, const Entry& current) {
    const auto& [path, before, after] = change;
    return before && after && current.mode == after->mode ? before->mode : current.mode;
  }

  void put_mode_back(const Change& change, const State& current) {
    if (!current || !change.before || current->kind != change.before->kind) return;
    auto wanted = current;
    wanted->mode = mode_for(change, *current);
    if (wanted->mode != current->mode) steps_.insert({change.path, {change.path, Action::chmod, current, wanted}});
  }

  void put_back(const Change& change, const State& current) {
    const auto& path = change.path;
    for (const auto& why : {lacking_copy(change.before), lacking_copy(current)}) {
      if (!why.empty()) return give_up(path, why);
    }
    if (current && current->is_folder() && !will_be_empty(path)) {
      if (change.before) give_up(path, "a folder with other files is in its place");
      return;
    }
    auto wanted = change.before;
    if (wanted && current && wanted->kind == current->kind) wanted->mode = mode_for(change, *current);
    steps_.insert({path, {path, wanted ? Action::restore : Action::remove, current, wanted}});
  }

  bool will_be_empty(const std::string& folder) const {
    return std::ranges::all_of(now_.listing(folder), [&](const auto& named) {
      const auto step = steps_.find(path_of(folder, named.first));
      return step != steps_.end() && !step->second.wanted;
    });
  }

  bool will_be_folder(const std::string& path) const {
    const auto step = steps_.find(path);
    const auto state = step == steps_.end() ? now_.find(path) : step->second.wanted;
    return path.empty() || (state && state->is_folder());
  }

  void give_up(const std::string& path, std::string why) { conflicts_[path] = std::move(why); }

  Archive& archive_;
  const Tree& now_;
  std::map<std::string, Step> steps_;
  std::map<std::string, std::string> conflicts_;
  std::vector<std::string> generated_;
};

}  // namespace

Reversal plan_reversal(Archive& archive, const Tree& now, const std::vector<Change>& changes) {
  return Planner(archive, now).plan(changes);
}

}  // namespace karsa::snapshots
