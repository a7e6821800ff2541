#include "cli/instance/setup.hpp"

#include <sys/stat.h>

#include "base/accounts.hpp"
#include "base/ids.hpp"
#include "cli/programs.hpp"

namespace karsa::cli {
namespace {

Account ensure_accounts() {
  if (::getgrnam(kPeopleGroup) == nullptr) require_success({"/usr/sbin/groupadd", "--system", kPeopleGroup});
  if (!find_account(kDaemonUser)) {
    require_success({"/usr/sbin/useradd", "--system", "--user-group", "--no-create-home", "--home-dir", Layout{}.state,
                     "--shell", "/usr/sbin/nologin", "--comment", "Karsa", kDaemonUser});
  }
  return find_account(kDaemonUser).value();
}

void ensure_folder(const fs::path& path, mode_t mode, uid_t owner, gid_t group) {
  fs::create_directories(path);
  if (fs::is_symlink(path))
    fail(Reason::invalid, "{} is a symbolic link; use a bind mount to keep it elsewhere", path.string());
  check(::chown(path.c_str(), owner, group) | ::chmod(path.c_str(), mode), "set the owner of " + path.string());
}

void require_reachable(const fs::path& folder) {
  for (auto above = folder.parent_path(); above != above.root_path(); above = above.parent_path()) {
    if ((fs::status(above).permissions() & fs::perms::others_exec) == fs::perms::none) {
      fail(Reason::invalid, "Karsa's user cannot get through {0}; choose a folder elsewhere, or run `chmod o+x {0}`",
           above.string());
    }
  }
}

fs::path file_of(const Layout& layout, FolderList list) {
  return layout.settings / (list == FolderList::allowed_roots ? "allowed-roots" : "root-folders");
}

// With a newline before and after every entry.
std::string read_list(const fs::path& file) {
  const auto text = fs::exists(file) ? replace_all(read_file(file), "\r", "") : "";
  return "\n" + text + (text.empty() || text.ends_with('\n') ? "" : "\n");
}

}  // namespace

fs::path programs_folder() { return fs::canonical("/proc/self/exe").parent_path().parent_path(); }

void require_root() {
  if (::geteuid() != 0) fail(Reason::forbidden, "this needs root; run it again with sudo");
}

void remove_agents_users(const Layout& layout) {
  std::vector<std::string> names;
  while (const auto account = to_account(::getpwent())) {
    if (is_agent_uid(account->uid) && account->comment == agent_comment(fs::weakly_canonical(layout.state)))
      names.push_back(account->name);
  }
  ::endpwent();
  for (const auto& name : names) {
    require_success({"/usr/sbin/userdel", "--force", name});
    if (::getgrnam(name.c_str()) != nullptr) require_success({"/usr/sbin/groupdel", name});
  }
}

Layout layout_of(const Endpoint& endpoint) {
  const auto socket = fs::weakly_canonical(fs::absolute(endpoint.socket));
  if (socket == fs::weakly_canonical(Layout{}.socket())) return {};
  auto layout = Layout::under(socket.parent_path().parent_path());
  if (layout.socket() != socket)
    fail(Reason::invalid, "{} is not the socket of an instance on this machine", socket.string());
  return layout;
}

fs::path keyring_password_file(const Layout& layout) { return layout.settings / "keyring-password"; }

void prepare_instance(const Layout& layout) {
  const auto daemon = ensure_accounts();
  ensure_folder(layout.state, 0700, daemon.uid, daemon.gid);
  ensure_folder(layout.settings, 0755, 0, 0);
  ensure_folder(layout.run, 0755, 0, 0);
  require_reachable(layout.state);
  // Kept apart from the state, so that a copy of the state alone gives no key away.
  if (!fs::exists(keyring_password_file(layout))) {
    replace_file(keyring_password_file(layout), random_text(52));
    require_success({"sync", keyring_password_file(layout), layout.settings});
  }
}

bool add_to_list(const Layout& layout, FolderList list, const std::string& folder) {
  if (folder.contains('\n')) fail(Reason::invalid, "a folder with a line break in its name cannot be shared");
  const auto entries = read_list(file_of(layout, list));
  if (entries.contains("\n" + folder + "\n")) return false;
  replace_file(file_of(layout, list), entries.substr(1) + folder + "\n");
  return true;
}

bool remove_from_list(const Layout& layout, FolderList list, const std::string& folder) {
  const auto entries = read_list(file_of(layout, list));
  const auto kept = replace_all(entries, "\n" + folder + "\n", "\n");
  if (kept != entries) replace_file(file_of(layout, list), kept.substr(1));
  return kept != entries;
}

}  // namespace karsa::cli
