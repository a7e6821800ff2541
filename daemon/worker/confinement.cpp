#include "worker/confinement.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "base/accounts.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

// A file without a name, so that nothing is left behind.
Fd scratch_file(const char* folder) { return Fd(::open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)); }

bool is_writable(const char* path) {
  struct statvfs mount{};
  return ::statvfs(path, &mount) == 0 && (mount.f_flag & ST_RDONLY) == 0 && ::access(path, W_OK) == 0;
}

bool sees(const fs::path& path) { return ::access(path.c_str(), F_OK) == 0; }

bool sees_other_processes() {
  return std::any_of(fs::directory_iterator("/proc"), {},
                     [](const fs::path& entry) {
                       return to_number<pid_t>(entry.filename().native()).value_or(1) > ::getpid();
                     }) ||
         ::getppid() != 1;
}

bool has_a_route() { return split(trim(read_file("/proc/net/route")), '\n').size() > 1; }

// The folders above the project are the sandbox's own, unless a person has shared one.
bool sees_logins_above() {
  for (auto above = fs::current_path().parent_path(); above != "/"; above = above.parent_path()) {
    if (sees(above / ".ssh") || sees(above / ".profile")) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> try_confinement(const fs::path& karsas_state) {
  std::vector<std::string> lines;
  const auto expect = [&](bool promised, bool found, const std::string& what) {
    lines.push_back(fmt::format("{}{} {}", promised == found ? '+' : '-', found ? "can" : "cannot", what));
  };
  const auto status = read_file("/proc/self/status");
  expect(true, is_agent_uid(::getuid()), "act as its own user, " + find_account(::getuid()).value_or(Account{}).name);
  expect(true, is_writable("."), "change " + fs::current_path().string());
  expect(true, is_writable("/agent/context"), "keep notes in /agent/context");
  if (sees(".git")) expect(false, is_writable(".git"), "change .git");
  expect(false, is_writable("/agent/index.md"), "change its persona");
  expect(false, is_writable("/usr") || is_writable("/etc") || is_writable("/"), "change the system");
  expect(false, sees_logins_above(), "see its owner's home, or ~/.ssh");
  expect(false, sees(karsas_state / "karsa.db") || sees("/run"), "see Karsa's state or the server's sockets");
  expect(false, sees_other_processes(), "see other processes");
  expect(false, has_a_route(), "reach the network except through Karsa's proxy");
  expect(false, !status.contains("CapPrm:\t0000000000000000") || !status.contains("NoNewPrivs:\t1"),
         "hold or gain privileges");
  expect(false, ::fchmod(scratch_file("/tmp").get(), S_ISUID) == 0, "make a setuid file");
  expect(false, ::unshare(CLONE_NEWUSER) == 0, "make namespaces");
  return lines;
}

}  // namespace karsa
