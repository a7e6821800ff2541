#include "worker/snapshots/restorer.hpp"

#include <ranges>
#include <set>

#include "base/error.hpp"
#include "base/ids.hpp"

namespace karsa::snapshots {
namespace {

bool is_folder(const State& state) { return state && state->is_folder(); }

void set_mode(int parent, const std::string& name, mode_t mode) {
  if (::fchmodat(parent, name.c_str(), mode, AT_SYMLINK_NOFOLLOW) == 0) return;
  // A sandbox may not set these bits.
  check(::fchmodat(parent, name.c_str(), mode & ~(S_ISUID | S_ISGID), AT_SYMLINK_NOFOLLOW), "set its mode");
}

void require_unchanged(int parent, const Step& step) {
  if (!step.current || step.current->is_folder()) return;
  struct stat status{};
  check(::fstatat(parent, name_in(step.path).c_str(), &status, AT_SYMLINK_NOFOLLOW), "find it");
  if (const auto found = entry_from(status); !found || found->stamp != step.current->stamp)
    fail(Reason::conflict, "it was changed during the undo");
}

class Restorer {
 public:
  Restorer(const Folder& folder, Archive& archive, const Tree& now) : folder_(folder), archive_(archive), now_(now) {}

  void run(Reversal& reversal) {
    auto& steps = reversal.steps;
    for (const auto& step : steps) unlock(parent_of(step.path));
    for (const auto& step : std::views::reverse(steps)) {
      if (step.current) attempt(step.path, [&](int parent) { clear(parent, step); });
    }
    for (const auto& step : steps) {
      if (step.wanted) attempt(step.path, [&](int parent) { make(parent, step, *step.wanted); });
    }
    // Last, and from the inside out, since a folder's mode may lock it.
    for (const auto& mode : std::views::reverse(folder_modes_)) {
      const auto path = mode.first.empty() ? std::string(kTop) : mode.first;
      attempt(path, [&](int parent) { set_folder_mode(parent, mode.first, mode.second); });
    }
    std::erase_if(steps, [&](const Step& step) { return failures_.contains(step.path); });
    for (const auto& [path, why] : failures_) reversal.conflicts.push_back({path, why});
  }

 private:
  void attempt(const std::string& path, const std::function<void(int parent)>& work) try {
    if (failures_.contains(path)) return;
    const auto parent = folder_.open(parent_of(path));
    work(check(parent.get(), "open its folder"));
  } catch (const std::exception& error) {
    failures_[path] = error.what();
  }

  // The top may be too locked to look up "." in.
  void set_folder_mode(int parent, const std::string& path, mode_t mode) const {
    path.empty() ? set_mode(AT_FDCWD, folder_.path(), mode) : set_mode(parent, name_in(path), mode);
  }

  void unlock(const std::string& path) {
    if (!unlocked_.insert(path).second) return;
    if (!path.empty()) unlock(parent_of(path));
    const auto entry = now_.find(path.empty() ? kTop : path);
    if (!entry || !entry->is_folder() || (entry->mode & S_IRWXU) == S_IRWXU) return;
    attempt(path, [&](int parent) {
      set_folder_mode(parent, path, entry->mode | S_IRWXU);
      folder_modes_[path] = entry->mode;
    });
  }

  // A file or a link that another replaces stays until that moment.
  void clear(int parent, const Step& step) {
    if (step.wanted && is_folder(step.wanted) == is_folder(step.current)) return;
    require_unchanged(parent, step);
    check(::unlinkat(parent, name_in(step.path).c_str(), is_folder(step.current) ? AT_REMOVEDIR : 0), "remove it");
    folder_modes_.erase(step.path);
  }

  void make(int parent, const Step& step, const Entry& wanted) {
    const auto name = name_in(step.path);
    if (wanted.is_folder()) {
      if (!is_folder(step.current)) check(::mkdirat(parent, name.c_str(), S_IRWXU), "make it");
      folder_modes_[step.path == kTop ? "" : step.path] = wanted.mode;
      return;
    }
    if (step.action == Action::chmod) return set_mode(parent, name, wanted.mode);
    const auto draft = new_id(".karsa-undo");
    const std::shared_ptr<void> removed(nullptr, [&](void*) { ::unlinkat(parent, draft.c_str(), 0); });
    write(parent, draft, wanted);
    require_unchanged(parent, step);
    const bool replaces = step.current && !step.current->is_folder();
    // Not every file system can refuse to replace.
    if (!replaces && ::renameat2(parent, draft.c_str(), parent, name.c_str(), RENAME_NOREPLACE) == 0) return;
    check(replaces || errno == EINVAL ? ::renameat(parent, draft.c_str(), parent, name.c_str()) : -1,
          "put it in place");
  }

  void write(int parent, const std::string& name, const Entry& entry) {
    if (entry.kind == Kind::link) {
      check(::symlinkat(entry.content.c_str(), parent, name.c_str()), "make it");
      return;
    }
    const Fd file(check(::openat(parent, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), "make it"));
    archive_.read(entry, [&](std::string_view bytes) { write_all(file.get(), bytes, "write it"); });
    set_mode(parent, name, entry.mode);
  }

  const Folder& folder_;
  Archive& archive_;
  const Tree& now_;
  std::set<std::string> unlocked_;
  std::map<std::string, mode_t> folder_modes_;
  std::map<std::string, std::string> failures_;
};

}  // namespace

void carry_out(Reversal& reversal, const Folder& folder, Archive& archive, const Tree& now) {
  Restorer(folder, archive, now).run(reversal);
}

}  // namespace karsa::snapshots
