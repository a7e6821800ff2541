#include "privhelper/users.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "privhelper/protocol.hpp"

namespace karsa::helper {
namespace {

void run_tool(std::vector<std::string> words) {
  auto arguments = to_argv(words);
  pid_t pid = 0;
  int status = 0;
  if (::posix_spawn(&pid, arguments[0], nullptr, nullptr, arguments.data(), &arguments.back()) != 0 ||
      ::waitpid(pid, &status, 0) < 0 || status != 0) {
    throw Refusal(words[0] + " failed for " + words.back() + "; the helper's log has its message");
  }
}

std::optional<Account> find_own_user(const Instance& instance, const std::string& name) {
  if (!name.starts_with(kAgentUserPrefix) || name.size() == kAgentUserPrefix.size() || name.size() > 32 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw Refusal("that is not the name of an agent's user");
  }
  auto account = find_account(name);
  if (account && (!is_agent_uid(account->uid) || account->gid != account->uid))
    throw Refusal(name + " has an id outside the range kept for agents");
  if (account && account->comment != agent_comment(instance.state))
    throw Refusal(name + " belongs to another Karsa instance");
  return account;
}

// The counter only grows, and reaches the disk before its id is used, so no id is given out twice.
uid_t take_next_uid(const Instance& instance) {
  const auto path = instance.settings + "/next-uid";
  const Fd counter(check(::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600), "open " + path));
  std::string text(10, '\0');
  const auto size = check(::pread(counter.get(), text.data(), text.size(), 0), "read " + path);
  uid_t uid = size == 0 ? kFirstAgentUid : parse_number(text);
  while (::getpwuid(uid) != nullptr || ::getgrgid(uid) != nullptr) ++uid;
  if (!is_agent_uid(uid)) throw Refusal("the range of ids kept for agents is used up");
  write_all(counter.get(), std::to_string(uid + 1) + "\n", "write " + path);
  check(::fdatasync(counter.get()), "sync " + path);
  return uid;
}

// userdel takes the group along only where login.defs says so, and a crash can leave one behind.
void remove_group(const std::string& name) {
  const group* left = ::getgrnam(name.c_str());
  if (left != nullptr && is_agent_uid(left->gr_gid)) run_tool({"/usr/sbin/groupdel", name});
}

}  // namespace

uid_t ensure_user(const Instance& instance, const std::string& name) {
  if (const auto account = find_own_user(instance, name)) return account->uid;
  // Keeps another instance's helper from choosing the same free id.
  const Fd turn(check(::open("/etc", O_RDONLY | O_CLOEXEC), "open /etc"));
  for (int tries = 0; tries < 200 && ::flock(turn.get(), LOCK_EX | LOCK_NB) < 0; ++tries) ::usleep(5000);
  remove_group(name);
  const uid_t uid = take_next_uid(instance);
  const auto id = std::to_string(uid);
  run_tool({"/usr/sbin/groupadd", "--gid", id, name});
  run_tool({"/usr/sbin/useradd", "--system", "--no-log-init", "--no-create-home", "--key", "SYS_UID_MAX=" + id, "--uid",
            id, "--gid", id, "--home-dir", kAgentHome, "--shell", "/usr/sbin/nologin", "--comment",
            agent_comment(instance.state), name});
  return uid;
}

void remove_user(const Instance& instance, const std::string& name) {
  if (find_own_user(instance, name)) run_tool({"/usr/sbin/userdel", "--force", name});
  remove_group(name);
}

}  // namespace karsa::helper
