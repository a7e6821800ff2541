// The host's accounts, as the helper, the daemon and the CLI all have to judge them.
#pragma once

#include <grp.h>
#include <pwd.h>

#include <optional>
#include <string>
#include <string_view>

namespace karsa {

inline constexpr const char* kDaemonUser = "_karsa";
inline constexpr const char* kPeopleGroup = "karsa";
inline constexpr std::string_view kAgentUserPrefix = "_karsa_";
inline constexpr uid_t kFirstAgentUid = 0x70000000;
inline constexpr uid_t kAgentUidCount = 1U << 24U;

struct Account {
  std::string name;
  uid_t uid;
  gid_t gid;
  std::string comment;
  std::string home;
};

// These use the C library's static buffers: each program calls them from one thread only.
inline std::optional<Account> to_account(const passwd* entry) {
  if (entry == nullptr) return std::nullopt;
  return Account{entry->pw_name, entry->pw_uid, entry->pw_gid, entry->pw_gecos, entry->pw_dir};
}
inline std::optional<Account> find_account(uid_t uid) { return to_account(::getpwuid(uid)); }
inline std::optional<Account> find_account(const std::string& name) { return to_account(::getpwnam(name.c_str())); }

inline bool is_agent_uid(uid_t uid) { return uid >= kFirstAgentUid && uid - kFirstAgentUid < kAgentUidCount; }

// Several instances can share a host; an account's comment says whose it is.
inline std::string agent_comment(const std::string& state) { return "Karsa agent " + state; }

// Asks the group database, not the process's groups, so that joining needs no new login.
inline bool is_member(const Account& account) {
  if (is_agent_uid(account.uid) || account.name == kDaemonUser) return false;
  const group* people = ::getgrnam(kPeopleGroup);
  if (people == nullptr) return false;
  for (char** name = people->gr_mem; *name != nullptr; ++name) {
    if (account.name == *name) return true;
  }
  return people->gr_gid == account.gid;
}

}  // namespace karsa
