#include "worker/snapshots/description.hpp"

#include <fmt/format.h>
#include <set>

#include "base/text.hpp"
#include "base/utf8.hpp"
#include "worker/self_running.hpp"
#include "worker/snapshots/text.hpp"

namespace karsa::snapshots {
namespace {

constexpr size_t kMaxFlagged = 100;
constexpr size_t kMaxPatches = 500;
constexpr size_t kMaxPatchBytes = size_t{256} << 10U;
constexpr size_t kMaxBytesOfPatches = size_t{4} << 20U;

const char* verb_for(const Change& change) { return !change.before ? "added" : !change.after ? "removed" : "changed"; }

// Empty where two files cannot be told to be the same.
std::string identity_of(const State& state) {
  if (!state || state->kind != Kind::file || state->stamp.size == 0) return "";
  if (state->is_kept()) return state->content;
  return fmt::format("{}@{}", state->stamp.inode, state->stamp.modified.time_since_epoch().count());
}

// From each added file to the removed one with the same content.
std::map<const Change*, const Change*> find_renames(const std::vector<Change>& changes) {
  std::multimap<std::string, const Change*> removed;
  for (const auto& change : changes) {
    if (!change.after && !identity_of(change.before).empty()) removed.emplace(identity_of(change.before), &change);
  }
  std::map<const Change*, const Change*> renames;
  for (const auto& change : changes) {
    if (change.before) continue;
    if (auto source = removed.extract(identity_of(change.after))) renames[&change] = source.mapped();
  }
  return renames;
}

std::optional<std::string> patch_of(Archive& archive, const State& before, const State& after) {
  const auto shown = [&](const State& state) -> std::optional<std::string> {
    if (!state || state->is_folder()) return "";
    return state->kind == Kind::link ? state->content + "\n" : text_of(archive, state);
  };
  const auto old_text = shown(before);
  const auto new_text = old_text ? shown(after) : std::nullopt;
  if (!old_text || !new_text) return std::nullopt;
  return old_text == new_text ? "" : to_utf8(hunks_between(*old_text, *new_text));
}

json::object outline(const Change& change, const Change* source, const ToolTimes& times) {
  const auto& before = source != nullptr ? source->before : change.before;
  json::object item{{"path", to_utf8(change.path)}, {"change", source != nullptr ? "renamed" : verb_for(change)}};
  if (source != nullptr) item["from"] = to_utf8(source->path);
  for (const auto* state : {&before, &change.after}) {
    if (!*state) continue;
    item["kind"] = name_of((*state)->kind);
    item[state == &before ? "old_mode" : "mode"] = fmt::format("{:o}", (*state)->mode);
    if (!(*state)->is_kept()) item["not_kept"] = explain((*state)->omission);
  }
  if (times.rule_out(change)) item["by_others"] = true;
  return item;
}

}  // namespace

bool ToolTimes::rule_out(const Change& change) const {
  if (!pairs_ || !change.after) return false;
  const auto at = std::chrono::floor<std::chrono::milliseconds>(change.after->changed).time_since_epoch().count();
  return std::ranges::none_of(pairs_.items(), [&](const json::value& pair) {
    return JsonView(pair.at(0)).integer() <= at && at <= JsonView(pair.at(1)).integer();
  });
}

json::object counts_of(const std::vector<Change>& changes) {
  json::object counts;
  for (const auto& change : changes) {
    auto& count = counts[verb_for(change)];
    count = JsonView(count).integer() + 1;
  }
  return counts;
}

json::object flagged_in(const std::vector<Change>& changes) {
  json::array self_running;
  json::array repositories;
  for (const auto& [path, before, after] : changes) {
    if (!after || (after->is_folder() && after->is_kept())) continue;
    const bool is_repository = after->omission == Omission::repository;
    if (is_repository ? same_content(before, after) : !runs_by_itself(path)) continue;
    auto& list = is_repository ? repositories : self_running;
    if (list.size() < kMaxFlagged) list.emplace_back(to_utf8(path));
  }
  return {{"self_running", std::move(self_running)}, {"repositories", std::move(repositories)}};
}

json::object describe(Archive& archive, const std::vector<Change>& changes, const ToolTimes& times, Patches patches) {
  const auto renames = find_renames(changes);
  std::set<const Change*> sources;
  for (const auto& [added, removed] : renames) sources.insert(removed);
  json::array items;
  size_t patch_bytes = 0;
  size_t patch_count = 0;
  const auto total = changes.size() - sources.size();
  bool is_cut = total > kMaxListed;
  for (const auto& change : changes) {
    if (sources.contains(&change) || items.size() == kMaxListed) continue;
    const auto* source = renames.contains(&change) ? renames.at(&change) : nullptr;
    auto& item = items.emplace_back(outline(change, source, times)).as_object();
    if (patches == Patches::without || source != nullptr || item.contains("not_kept") ||
        same_content(change.before, change.after))
      continue;
    if (patch_bytes >= kMaxBytesOfPatches || patch_count >= kMaxPatches) {
      is_cut = true;
    } else if (const auto patch = patch_of(archive, change.before, change.after)) {
      const auto kept = first_bytes(*patch, kMaxPatchBytes);
      is_cut |= kept.size() < patch->size();
      patch_bytes += kept.size();
      patch_count += kept.empty() ? 0 : 1;
      item["patch"] = kept;
    } else {
      item["binary"] = true;
    }
  }
  return {{"total", total}, {"changes", std::move(items)}, {"is_cut", is_cut}};
}

}  // namespace karsa::snapshots
