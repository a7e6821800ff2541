#include "worker/snapshots/walk.hpp"

#include <dirent.h>

#include <algorithm>
#include <climits>
#include <condition_variable>
#include <thread>

#include "base/error.hpp"
#include "worker/snapshots/generated.hpp"

namespace karsa::snapshots {
namespace {

constexpr unsigned kMostThreads = 8;
// Threads cost more than a small folder's whole walk.
constexpr size_t kEntriesBeforeThreads = 500;
constexpr long kMaxDepth = 100;

struct Pending {
  std::shared_ptr<DIR> parent;  // null for the top
  std::string path;
};

struct Findings {
  std::vector<Sighting> sightings;
  std::vector<Pending> folders;
  size_t entries = 0;
};

bool looks_unchanged(const Entry& known, const Entry& seen) {
  if (known.kind != seen.kind || known.mode != seen.mode) return false;
  if (seen.is_folder()) return known.omission == seen.omission;
  return known.stamp == seen.stamp && known.changed == seen.changed && !known.is_racy &&
         known.omission != Omission::no_room;
}

class Walk {
 public:
  Walk(const Folder& folder, const Tree& known, size_t max_entries)
      : top_(folder.open("")), known_(known), max_entries_(max_entries) {}

  std::vector<Sighting> run() {
    work(kEntriesBeforeThreads);
    if (!all_.folders.empty()) {
      std::vector<std::jthread> threads(std::clamp(std::thread::hardware_concurrency(), 1U, kMostThreads) - 1);
      for (auto& thread : threads) thread = std::jthread([this] { work(max_entries_); });
      work(max_entries_);
    }
    if (all_.entries > max_entries_)
      fail(Reason::too_large,
           "the folder has over {} files; put a file named CACHEDIR.TAG in the folders that need no undo",
           max_entries_);
    return std::move(all_.sightings);
  }

 private:
  // The newest folder first, which keeps few of them open.
  void work(size_t up_to) {
    std::unique_lock lock(mutex_);
    for (;;) {
      progress_.wait(lock, [&] { return !all_.folders.empty() || busy_ == 0; });
      if (all_.folders.empty() || all_.entries > up_to) return;
      const auto next = std::move(all_.folders.back());
      all_.folders.pop_back();
      ++busy_;
      lock.unlock();
      auto found = list(next);
      lock.lock();
      --busy_;
      std::ranges::move(found.sightings, std::back_inserter(all_.sightings));
      std::ranges::move(found.folders, std::back_inserter(all_.folders));
      all_.entries += found.entries;
      progress_.notify_all();
    }
  }

  Findings list(const Pending& folder) const {
    Findings found;
    if (!folder.parent) see_top(found);
    Fd opened(::openat(folder.parent ? ::dirfd(folder.parent.get()) : top_.get(),
                       folder.parent ? name_in(folder.path).c_str() : ".",
                       O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    DIR* stream = opened ? ::fdopendir(opened.get()) : nullptr;
    if (stream == nullptr) return found;  // it has just changed, which the next snapshot sees
    const int here = opened.release();
    const std::shared_ptr<DIR> listing(stream, ::closedir);
    const auto& known = known_.listing(folder.path);
    std::vector<const Entry*> present;
    for (const dirent* item = nullptr; found.entries <= max_entries_ && (item = ::readdir(stream)) != nullptr;) {
      const std::string_view name = item->d_name;
      struct stat status{};
      if (name == "." || name == ".." || ::fstatat(here, item->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0) continue;
      auto seen = entry_from(status);
      if (!seen) continue;
      ++found.entries;
      if (name == ".git") seen->omission = Omission::repository;
      if (seen->is_folder() && seen->is_kept()) {
        auto path = path_of(folder.path, name);
        seen->omission = judge_folder(here, path);
        if (seen->is_kept()) found.folders.push_back({listing, std::move(path)});
      }
      const auto old = known.find(name);
      if (old != known.end()) present.push_back(&old->second);
      if (old != known.end() && looks_unchanged(old->second, *seen)) continue;
      if (!seen->is_folder()) lose_below(path_of(folder.path, name), found);
      found.sightings.push_back({path_of(folder.path, name), std::move(seen)});
    }
    if (present.size() < known.size()) lose_absent(folder.path, std::move(present), found);
    return found;
  }

  void see_top(Findings& found) const {
    struct stat status{};
    ::fstat(top_.get(), &status);
    if (auto seen = entry_from(status); !same(seen, known_.find(kTop)))
      found.sightings.push_back({std::string(kTop), std::move(seen)});
  }

  // A folder whose files are in the snapshots stays in, so that a run cannot hide its changes behind a tool's file.
  Omission judge_folder(int parent, const std::string& path) const {
    const auto name = name_in(path);
    if (path.size() >= PATH_MAX || std::ranges::count(path, '/') >= kMaxDepth ||
        ::faccessat(parent, name.c_str(), R_OK | X_OK, 0) < 0)
      return Omission::unreadable;
    return known_.listing(path).empty() && is_generated(parent, name) ? Omission::generated : Omission::none;
  }

  void lose_absent(const std::string& folder, std::vector<const Entry*> present, Findings& found) const {
    std::ranges::sort(present);
    for (const auto& [name, entry] : known_.listing(folder)) {
      if (name == kTop || std::ranges::binary_search(present, &entry)) continue;
      found.sightings.push_back({path_of(folder, name), std::nullopt});
      lose_below(path_of(folder, name), found);
    }
  }

  void lose_below(const std::string& path, Findings& found) const { lose_absent(path, {}, found); }

  Fd top_;
  const Tree& known_;
  size_t max_entries_;
  std::mutex mutex_;
  std::condition_variable progress_;
  Findings all_{.folders = {Pending{}}};
  int busy_ = 0;
};

}  // namespace

std::vector<Sighting> walk(const Folder& folder, const Tree& known, size_t max_entries) {
  return Walk(folder, known, max_entries).run();
}

}  // namespace karsa::snapshots
