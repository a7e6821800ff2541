#include "privhelper/mounts.hpp"

#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <map>

#include "privhelper/protocol.hpp"

namespace karsa::helper {
namespace {

// With a one-line map, files of any other owner or group could be neither written nor renamed.
std::string id_map(uint32_t from, uint32_t agent) {
  if (from >= agent) throw Refusal("folders with an owner or group id this high cannot be shared");
  const auto line = [](uint32_t on_disk, uint32_t seen, uint32_t count) {
    return count == 0 ? "" : std::to_string(on_disk) + " " + std::to_string(seen) + " " + std::to_string(count) + "\n";
  };
  return line(0, 0, from) + line(from, agent, 1) + line(from + 1, from + 1, agent - from - 1);
}

// The kernel takes an id map only as a user namespace, and makes one only for a process.
class NamespaceHolder {
 public:
  NamespaceHolder()
      : pid_(static_cast<pid_t>(check(::syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0),
                                      "make a user namespace (is user.max_user_namespaces 0?)"))) {
    if (pid_ != 0) return;
    ::sleep(10);
    ::_exit(0);
  }
  NamespaceHolder(const NamespaceHolder&) = delete;
  ~NamespaceHolder() {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
  Fd open(const std::string& file, int flags) const {
    const auto path = "/proc/" + std::to_string(pid_) + "/" + file;
    return Fd(check(::open(path.c_str(), flags | O_CLOEXEC), "open " + path));
  }

 private:
  pid_t pid_;
};

const Fd& mapping_namespace(uid_t owner, gid_t group, uid_t agent) {
  static std::map<std::array<uint32_t, 3>, Fd> made;
  const std::array key{owner, group, agent};
  if (const auto found = made.find(key); found != made.end()) return found->second;
  if (made.size() >= 256) made.clear();
  const NamespaceHolder holder;
  write_all(holder.open("uid_map", O_WRONLY).get(), id_map(owner, agent), "map user ids");
  write_all(holder.open("gid_map", O_WRONLY).get(), id_map(group, agent), "map group ids");
  return made.emplace(key, holder.open("ns/user", O_RDONLY)).first->second;
}

int set_attributes(const Fd& copy, mount_attr attributes) {
  return ::mount_setattr(copy.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes);
}

}  // namespace

Fd open_without_links(int parent, const std::string& path, uint64_t flags) {
  open_how how{.flags = O_PATH | O_CLOEXEC | flags, .mode = 0, .resolve = RESOLVE_NO_SYMLINKS};
  return Fd(::syscall(SYS_openat2, parent, path.c_str(), &how, sizeof how));
}

struct stat status_of(const Fd& file) {
  struct stat status{};
  check(::fstat(file.get(), &status), "inspect a file");
  return status;
}

Fd copy_mount(const Fd& source, uint64_t attributes) {
  constexpr unsigned kFlags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE;
  Fd copy(check(::open_tree(source.get(), "", kFlags), "copy a mount"));
  // A copy of a shared mount stays its peer, and what is mounted on it would appear on the host.
  check(set_attributes(copy, {.attr_set = attributes | MOUNT_ATTR_NOSUID, .propagation = MS_PRIVATE}),
        "restrict a mount");
  return copy;
}

Fd copy_mount_for(uid_t agent, const Fd& source, uint64_t attributes, const std::string& name) {
  const auto status = status_of(source);
  const auto mapping = static_cast<uint64_t>(mapping_namespace(status.st_uid, status.st_gid, agent).get());
  Fd copy = copy_mount(source, attributes);
  // The helper's unit sees every folder read-only, and copies inherit that.
  const uint64_t cleared = MOUNT_ATTR_RDONLY & ~attributes;
  const int result = set_attributes(copy, {.attr_set = MOUNT_ATTR_IDMAP, .attr_clr = cleared, .userns_fd = mapping});
  if (result < 0 && (errno == EINVAL || errno == EPERM)) {
    throw Refusal(name + " or a mount inside it is on a file system without id-mapped mounts; " +
                  "move it to ext4, xfs or btrfs");
  }
  check(result, "map the ids of " + name);
  return copy;
}

void attach(const Fd& copy, const Fd& place) {
  check(::move_mount(copy.get(), "", place.get(), "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
        "attach a mount");
}

}  // namespace karsa::helper
