#include "privhelper/folder_policy.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "privhelper/mounts.hpp"

namespace karsa::helper {
namespace {

bool is_below(std::string_view path, std::string_view parent) {
  return path.size() > parent.size() + 1 && path.starts_with(parent) && path[parent.size()] == '/';
}
bool is_within(std::string_view path, std::string_view parent) { return path == parent || is_below(path, parent); }
template <class Parents = std::initializer_list<std::string_view>>
bool is_within_any(std::string_view path, const Parents& parents) {
  return std::ranges::any_of(parents, [&](const auto& parent) { return is_within(path, parent); });
}

// Everything after this compares paths as text, which is sound only for the one spelling of each.
void require_plain_path(const std::string& path) {
  const auto closed = path + "/";
  for (const auto* odd : {"//", "/./", "/../", "/.git/", "\n"}) {
    if (!path.starts_with('/') || closed.contains(odd))
      throw Refusal(path + " cannot be shared: give the plain absolute path of a folder outside .git");
  }
}

std::vector<std::string> listed_by_root(const Instance& instance, const char* list) {
  std::vector<std::string> lines;
  std::ifstream file(instance.settings + "/" + list);
  for (std::string line; std::getline(file, line);) {
    line.erase(line.find_last_not_of("\r/") + 1);
    if (line.starts_with('/')) lines.push_back(line);
  }
  return lines;
}

bool is_system_folder(const std::string& path) {
  if (is_within_any(path, {"/var/www"}) || is_below(path, "/var/tmp") || is_below(path, "/var/home")) return false;
  return path == "/home" || path == "/srv" || path == "/tmp" || path == "/opt" || path.starts_with("/lib") ||
         is_within_any(path, {"/agent", "/bin", "/boot", "/dev", "/etc", "/job", "/karsa", "/proc", "/run", "/sbin",
                              "/snap", "/sys", "/usr", "/var"});
}

void judge_state_folder(const Instance& instance, const Folder& folder) {
  const auto& state = instance.state;
  if (!is_below(folder.source, state + "/projects") && !is_below(folder.source, state + "/tools") &&
      !is_below(folder.source, state + "/launches")) {
    throw Refusal(folder.source + " is not an agent's or a tool's folder");
  }
  if (!is_within_any(folder.target, {"/agent", "/job", "/workspace", "/karsa/config", "/karsa/tool", "/karsa/mirror"}))
    throw Refusal("Karsa's state cannot be mounted at " + folder.target);
}

void judge_place_in_home(const Folder& folder, const std::string& home) {
  const auto relative = std::string_view(folder.source).substr(home.size() + 1);
  if (folder.access == Access::read_only && std::ranges::contains(kToolchainFolders, relative)) return;
  if (relative.starts_with('.') || is_within(relative, "bin"))
    throw Refusal(folder.source + " cannot be shared: a home's dot-folders and bin hold logins and programs");
}

void judge_persons_folder(const Instance& instance, const Folder& folder) {
  const auto& path = folder.source;
  if (folder.target != path) throw Refusal(path + " must have the same path inside the sandbox");
  if (is_system_folder(path)) throw Refusal(path + " is a system folder; choose a folder of your own work");
  for (const auto& own : {instance.state, instance.settings}) {
    if (is_within(path, own) || is_within(own, path)) throw Refusal(path + " holds Karsa's own files");
  }
  if (is_installed_program(folder)) return;

  const auto owner = find_account(folder.owner);
  if (!owner || (owner->uid != 0 && !is_member(*owner)))
    throw Refusal(path + " belongs to someone who is not in group karsa; see `sudo usermod -aG karsa NAME`");
  const std::string home = std::filesystem::weakly_canonical(owner->home);
  if (is_within(home, path)) throw Refusal(path + " is a whole home; choose a folder inside it");
  if (is_below(path, home)) judge_place_in_home(folder, home);

  if (owner->uid == 0) {
    if (std::ranges::contains(listed_by_root(instance, "root-folders"), path)) return;
    throw Refusal(path + " is root's and is not registered; root does that with `karsa project add`");
  }
  if (!is_below(path, home) && !is_below(path, "/srv") &&
      !is_within_any(path, listed_by_root(instance, "allowed-roots"))) {
    throw Refusal(path + " is outside its owner's home and /srv; run `sudo karsa allow-root " + path + "`");
  }
}

}  // namespace

bool is_installed_program(const Folder& folder) {
  return folder.owner == 0 && folder.access == Access::read_only && is_below(folder.source, "/opt");
}

Fd open_shareable(const Instance& instance, const Folder& folder) {
  require_plain_path(folder.source);
  require_plain_path(folder.target);
  if (folder.owner == instance.daemon.uid) {
    judge_state_folder(instance, folder);
  } else {
    judge_persons_folder(instance, folder);
  }
  Fd opened = open_without_links(AT_FDCWD, folder.source, O_DIRECTORY);
  if (!opened && errno == ELOOP) throw Refusal(folder.source + " has a symbolic link in it; give the real path");
  check(opened.get(), "open " + folder.source);
  if (status_of(opened).st_uid != folder.owner)
    throw Refusal(folder.source + " belongs to someone else; only a folder's owner can share it");
  return opened;
}

}  // namespace karsa::helper
