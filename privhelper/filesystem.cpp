#include "privhelper/filesystem.hpp"

#include <dirent.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>
#include <memory>

#include "privhelper/mounts.hpp"

namespace karsa::helper {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kReadOnly = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV;
// A socket's path has at most 108 bytes, so none that a program listens on lies deeper.
constexpr int kDeepestSearch = 54;

Fd open_path(const std::string& path) { return Fd(check(::open(path.c_str(), O_PATH | O_CLOEXEC), "open " + path)); }

Fd make_folder(const std::string& path, mode_t mode = 0755) {
  check(::mkdir(path.c_str(), mode), "make " + path);
  return open_path(path);
}

void add_system_folders() {
  for (const std::string name : {"usr", "etc", "bin", "sbin", "lib", "lib32", "lib64"}) {
    const auto on_host = "/" + name;
    if (fs::is_symlink(on_host)) {
      fs::copy_symlink(on_host, name);
    } else if (fs::exists(on_host)) {
      attach(copy_mount(open_path(on_host), kReadOnly), make_folder(name));
    }
  }
}

void add_devices() {
  make_folder("dev");
  for (const std::string name : {"dev/null", "dev/zero", "dev/full", "dev/random", "dev/urandom", "dev/tty"}) {
    const Fd place(check(::open(name.c_str(), O_CREAT | O_RDONLY | O_CLOEXEC, 0), "make " + name));
    attach(copy_mount(open_path("/" + name), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC), place);
  }
  make_folder("dev/shm", 01777);
  make_folder("dev/pts");
  check(::mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=0666,mode=0600,max=64"),
        "mount /dev/pts");
  fs::create_symlink("pts/ptmx", "dev/ptmx");
  fs::create_symlink("/proc/self/fd", "dev/fd");
  fs::create_symlink("fd/0", "dev/stdin");
  fs::create_symlink("fd/1", "dev/stdout");
  fs::create_symlink("fd/2", "dev/stderr");
}

// Makes what is missing on the sandbox's own root only. Inside a shared folder, each folder on the way
// becomes a mount point, or it could be renamed and a copy put in its place.
Fd mount_point(const std::string& target) {
  Fd place = open_path("/");
  fs::path walked = "/";
  const auto own_device = status_of(place).st_dev;
  for (const auto& name : fs::path(target).relative_path()) {
    if (status_of(place).st_dev == own_device) {
      ::mkdirat(place.get(), name.c_str(), 0755);
    } else if (walked != "/agent") {
      attach(copy_mount(place, 0), place);
      place = open_without_links(AT_FDCWD, walked);
    }
    walked /= name;
    Fd next = open_without_links(place.get(), name, O_DIRECTORY);
    check(next.get(), "find a place for " + target);
    place = std::move(next);
  }
  return place;
}

// A mount point cannot be renamed or replaced either.
void pin_read_only(const Fd& file) { attach(copy_mount(file, kReadOnly), file); }

// Git's files that name a folder have its path on their first line.
std::optional<fs::path> pin_named_in(const fs::path& file, std::string_view prefix) {
  std::string line;
  if (!fs::is_regular_file(file) || !std::getline(std::ifstream(file), line) || !line.starts_with(prefix)) return {};
  auto named = fs::weakly_canonical(file.parent_path() / line.substr(0, line.find('\r')).substr(prefix.size()));
  if (fs::is_directory(named)) pin_read_only(mount_point(named));
  return named;
}

void pin_git(const Fd& folder, const std::string& name) {
  const Fd git = open_without_links(folder.get(), ".git");
  if (!git && errno == ENOENT) return;
  if (!git && errno == ELOOP)
    throw Refusal(name + "/.git is a symbolic link, which cannot be protected; make it a folder or a gitdir file");
  check(git.get(), "open " + name + "/.git");
  pin_read_only(git);
  // A file says where the repository is, and a worktree's says where its hooks are. Both may lie in the folder too.
  pin_named_in(pin_named_in(name + "/.git", "gitdir: ").value_or(name + "/.git") / "commondir", "");
}

enum class SetIdFiles : uint8_t { ignored, pinned };

// A socket leads to a program outside, even on a read-only mount. A set-id file keeps its bit when it is
// edited through mmap; finding those costs a stat a file, so it is done where the owner is root.
void seal_special_files(int parent, const char* name, SetIdFiles set_id, int depth) {
  Fd opened(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!opened || depth > kDeepestSearch) return;
  const int here = opened.release();
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::fdopendir(here), ::closedir);
  check(listing ? 0 : -1, "list a shared folder");
  while (const dirent* entry = ::readdir(listing.get())) {
    const std::string_view entry_name = entry->d_name;
    if (entry_name == "." || entry_name == "..") continue;
    struct stat status{};
    status.st_mode = DTTOIF(entry->d_type);
    if (entry->d_type == DT_UNKNOWN || (entry->d_type == DT_REG && set_id == SetIdFiles::pinned)) {
      ::fstatat(here, entry->d_name, &status, AT_SYMLINK_NOFOLLOW);
    }
    if (S_ISDIR(status.st_mode)) {
      seal_special_files(here, entry->d_name, set_id, depth + 1);
    } else if (S_ISSOCK(status.st_mode) || S_ISFIFO(status.st_mode)) {
      if (const Fd file = open_without_links(here, entry->d_name))
        attach(copy_mount(open_path("/dev/null"), kReadOnly), file);
    } else if ((status.st_mode & (S_ISUID | S_ISGID)) != 0) {
      if (const Fd file = open_without_links(here, entry->d_name)) pin_read_only(file);
    }
  }
}

}  // namespace

void enter_fresh_root(const Instance& instance) {
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "detach from the host's mounts");
  // Copied before /tmp is covered: a build that runs uninstalled may lie there.
  const Fd programs = copy_mount(open_path(instance.programs + "/bin"), kReadOnly);
  const Fd assets = copy_mount(open_path(instance.programs + "/share"), kReadOnly);
  check(::mount("karsa", "/tmp", "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755,size=25%"), "mount the root");
  check(::chdir("/tmp"), "enter the root");
  add_system_folders();
  add_devices();
  make_folder("karsa");
  attach(programs, make_folder("karsa/bin"));
  attach(assets, make_folder("karsa/share"));
  make_folder("tmp", 01777);
  make_folder("var");
  make_folder("var/tmp", 01777);
  make_folder("proc");
  check(::mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, "hidepid=invisible"), "mount /proc");
  check(::syscall(SYS_pivot_root, ".", "."), "change the root");
  check(::umount2(".", MNT_DETACH), "let go of the host's root");
  check(::chdir("/"), "enter the root");
}

void add_folders(const std::vector<Folder>& folders, std::span<const Fd> copies) {
  for (size_t at = 0; at < folders.size(); ++at) attach(copies[at], mount_point(folders[at].target));
  for (const auto& folder : folders) {
    if (folder.source != folder.target) continue;  // Karsa's own state
    const Fd top = open_without_links(AT_FDCWD, folder.target);
    if (folder.access == Access::writable) pin_git(top, folder.target);
    const auto set_id =
        folder.access != Access::read_only && folder.owner == 0 ? SetIdFiles::pinned : SetIdFiles::ignored;
    seal_special_files(top.get(), ".", set_id, 0);
  }
}

}  // namespace karsa::helper
