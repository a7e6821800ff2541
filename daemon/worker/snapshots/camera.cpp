#include "worker/snapshots/camera.hpp"

#include <algorithm>
#include <climits>

namespace karsa::snapshots {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kSmallFileBytes = int64_t{1} << 20;
// So that SQLite's log does not grow to the size of the folder.
constexpr int64_t kBytesPerCommit = int64_t{16} << 20;

// A file system stamps files by a clock that ticks every few milliseconds or, if it keeps no fractions, seconds.
bool is_racy(const Entry& entry, Instant read_at) {
  return read_at - entry.changed < (entry.changed.time_since_epoch() % 1s == 0s ? 2020ms : 20ms);
}

bool is_large(const Sighting& sighting) { return sighting.state && sighting.state->stamp.size > kSmallFileBytes; }

}  // namespace

Generation Camera::take() {
  if (archive_.was_written_by_another() || !is_tree_current_) tree_ = archive_.load();
  is_tree_current_ = true;
  const Instant began = std::chrono::system_clock::now();
  if (auto sightings = walk(folder_, tree_, limits_.entries); !sightings.empty()) record(std::move(sightings), began);
  return archive_.latest();
}

void Camera::record(std::vector<Sighting> sightings, Instant began) {
  copy_all(sightings);
  is_tree_current_ = false;  // until all of it is committed
  std::vector<Change> changes;
  archive_.transact(Archive::Durability::lazy, [&] {
    for (auto& [path, state] : sightings) {
      auto before = tree_.find(path);
      if (state) state->is_racy = is_racy(*state, began);
      if (!state || !before || !same(before, state) || (before->is_kept() && !state->is_kept()) ||
          (state->is_folder() && before->omission != state->omission)) {
        changes.push_back({path, std::move(before), state});
      } else {
        archive_.refresh(path, *state);
      }
      tree_.set(path, std::move(state));
    }
  });
  if (!changes.empty()) archive_.transact(Archive::Durability::synced, [&] { archive_.add(changes); });
  is_tree_current_ = true;
}

// Small files first, as they are the likeliest to be someone's work.
void Camera::copy_all(std::vector<Sighting>& sightings) {
  std::ranges::sort(sightings, {},
                    [](const Sighting& one) { return std::pair(is_large(one), std::string_view(one.path)); });
  std::string open_path;
  Fd parent = folder_.open(open_path);
  for (auto next = sightings.begin(); next != sightings.end();) {
    room_ = archive_.room();
    archive_.transact(Archive::Durability::lazy, [&] {
      for (const auto enough = room_ - kBytesPerCommit; next != sightings.end() && room_ > enough; ++next) {
        auto& [path, state] = *next;
        if (!state || state->is_folder() || !state->is_kept()) continue;
        if (parent_of(path) != open_path) parent = folder_.open(open_path = parent_of(path));
        copy(parent.get(), name_in(path), *state);
      }
    });
  }
}

void Camera::copy(int parent, const std::string& name, Entry& entry) {
  const auto size = entry.stamp.size;
  const bool fits = size <= room_ && (size <= kSmallFileBytes || archive_.has_room_for_large(size));
  std::optional<std::string> content;
  if (entry.kind == Kind::link) {
    std::string target(PATH_MAX, '\0');
    if (const auto length = ::readlinkat(parent, name.c_str(), target.data(), target.size()); length >= 0)
      content = target.substr(0, static_cast<size_t>(length));
  } else if (size > limits_.file_bytes || !fits) {
    entry.omission = size > limits_.file_bytes ? Omission::too_large : Omission::no_room;
    return;
  } else if (const Fd file(::openat(parent, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)); file) {
    content = archive_.keep(file.get());
    room_ -= size;
  }
  entry.omission = content ? Omission::none : Omission::unreadable;
  entry.content = content.value_or("");
}

}  // namespace karsa::snapshots
