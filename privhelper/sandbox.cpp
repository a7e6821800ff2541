#include "privhelper/sandbox.hpp"

#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <ranges>

#include "privhelper/filesystem.hpp"
#include "privhelper/mounts.hpp"

namespace karsa::helper {
namespace {

constexpr int kOrdersFd = 3;
constexpr rlim_t kMaxTasksPerAgent = 8192;  // all that holds where there are no cgroups

Fd listen_on_loopback(uint16_t port) {
  const auto doing = "listen on port " + std::to_string(port) + " in the sandbox";
  Fd listener(check(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), doing));
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  check(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), doing);
  check(::listen(listener.get(), SOMAXCONN), doing);
  return listener;
}

void raise_loopback() {
  const Fd control(check(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "reach the sandbox's network"));
  ifreq loopback{.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  check(::ioctl(control.get(), SIOCSIFFLAGS, &loopback), "raise the sandbox's loopback");
}

// Puts a pipe on each standard stream and returns the far ends.
std::vector<Fd> pipe_standard_streams() {
  std::vector<Fd> far_ends;
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    std::array<int, 2> ends{};
    check(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
    const Fd near_end(ends[stream == STDIN_FILENO ? 0 : 1]);
    far_ends.emplace_back(ends[stream == STDIN_FILENO ? 1 : 0]);
    check(::dup2(near_end.get(), stream), "connect a pipe");
  }
  return far_ends;
}

// Returns the descriptors of `started`.
std::vector<Fd> build_blank(const Instance& instance, const SyscallFilter& filter) {
  check(::unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS), "make namespaces");
  check(::setsid(), "leave the helper's session");
  ::umask(0);
  enter_fresh_root(instance);
  raise_loopback();
  auto handed_out = pipe_standard_streams();
  handed_out.push_back(listen_on_loopback(kGatewayPort));
  // When memory runs out, the kernel should end an agent before it ends Karsa.
  write_all(Fd(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)).get(), "500", "set the OOM score");
  const rlimit tasks{kMaxTasksPerAgent, kMaxTasksPerAgent};
  const rlimit no_core{0, 0};
  check(::setrlimit(RLIMIT_NPROC, &tasks) | ::setrlimit(RLIMIT_CORE, &no_core), "set limits");
  check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
  filter.allow_listed_calls_only();
  return handed_out;
}

void become(uid_t uid) {
  // On a pipe that root owns, opening /dev/stderr fails.
  for (const int stream : {0, 1, 2}) check(::fchown(stream, uid, uid), "hand over a pipe");
  check(::setgroups(0, nullptr), "drop groups");
  check(::setresgid(uid, uid, uid), "take the agent's group");
  check(::setresuid(uid, uid, uid), "take the agent's user");
  cap_t none = ::cap_init();
  check(::cap_set_proc(none), "drop capabilities");
  ::cap_free(none);
  if (::getuid() != uid || ::getegid() != uid || ::setuid(0) == 0 || ::setgid(0) == 0)
    throw Refusal("root could not be given up");
  check(::prctl(PR_SET_DUMPABLE, 0), "hide from the agent");
}

// Set after the change of user, which clears it. The helper may have gone before that.
void die_with(const Fd& helper) {
  check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "follow the helper");
  pollfd ended{helper.get(), POLLIN, 0};
  if (::poll(&ended, 1, 0) != 0) ::_exit(1);  // as the signal would have ended it; a refusal would blame the request
}

void announce_start(const Fd& connection, std::vector<Fd> handed_out) {
  send_message(connection.get(), {"started"},
               std::ranges::to<std::vector>(std::views::transform(handed_out, &Fd::get)));
}

// Returns the command's wait status, once nothing else in the sandbox can run.
int run_command(Launch& launch) {
  ::clearenv();
  for (auto& variable : launch.environment) ::putenv(variable.data());
  auto arguments = to_argv(launch.command);
  ::signal(SIGPIPE, SIG_DFL);
  pid_t command = 0;
  if (const int error = ::posix_spawnp(&command, arguments[0], nullptr, nullptr, arguments.data(), environ)) {
    write_all(STDERR_FILENO, launch.command[0] + ": " + std::strerror(error) + "\n", "report a failed start");
    return W_EXITCODE(error == ENOENT ? 127 : 126, 0);
  }
  ::close_range(STDIN_FILENO, STDERR_FILENO, 0);
  int status = 0;
  while (check(retry_interrupted([&] { return ::wait(&status); }), "wait for the command") != command) {
  }
  ::kill(-1, SIGKILL);
  return status;
}

int serve_order(Message& order, std::vector<Fd> handed_out, std::vector<Fd> counters, const SyscallFilter& filter,
                const Fd& helper) {
  auto launch = decode_launch(order.fields);
  add_folders(launch.folders, std::span(order.fds).subspan(1));
  order.fds.resize(1);
  for (const auto port : launch.ports) handed_out.push_back(listen_on_loopback(port));
  for (auto& counter : counters) handed_out.push_back(std::move(counter));
  become(parse_number(order.fields[0]));
  die_with(helper);
  check(::chdir(launch.directory.c_str()), "enter " + launch.directory);
  const auto is_setgid = [](const std::string& path) {
    return (status_of(open_without_links(AT_FDCWD, path)).st_mode & S_ISGID) != 0;
  };
  const bool team_folder = is_setgid(".");
  // The bit cannot be allowed for one folder alone, and in one of root's it could give root's group.
  const bool could_give_root = std::ranges::any_of(launch.folders, [&](const Folder& folder) {
    return folder.owner == 0 && folder.access != Access::read_only && !is_setgid(folder.target);
  });
  ::umask(team_folder ? 002 : 022);
  filter.refuse_dangerous_uses(team_folder && !could_give_root ? SetgidBit::allowed : SetgidBit::refused);
  announce_start(order.fds[0], std::move(handed_out));
  return run_command(launch);
}

void live(const Instance& instance, const SyscallFilter& filter, const Cgroup& cgroup, const Fd& helper) {
  std::vector<Fd> handed_out;
  std::vector<Fd> counters;
  std::exception_ptr failure;  // kept until there is someone to tell
  try {
    counters = join(cgroup);
    handed_out = build_blank(instance, filter);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  auto order = receive_message(kOrdersFd);
  if (!order) return;
  ::close(kOrdersFd);
  const int connection = order->fds.at(0).get();
  try {
    if (failure) std::rethrow_exception(failure);
    const int status = serve_order(*order, std::move(handed_out), std::move(counters), filter, helper);
    send_message(connection, {"exited", std::to_string(status)});
    ::pause();  // until the daemon hangs up, so that it can still read the cgroup's counters
  } catch (const std::exception& error) {
    send_message(connection, {"refused", error.what()});
  }
}

}  // namespace

BlankSandbox::BlankSandbox(const Instance& instance, const SyscallFilter& filter) {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a sandbox's channel");
  orders_ = Fd(ends[0]);
  const Fd far_end(ends[1]);
  const Fd helper(check(::syscall(SYS_pidfd_open, ::getpid(), 0), "watch the helper"));
  int process = -1;
  if (check(::syscall(SYS_clone, CLONE_NEWPID | CLONE_PIDFD | SIGCHLD, 0, &process, 0, 0),
            "make a pid namespace (the helper needs CAP_SYS_ADMIN)") != 0) {
    process_ = Fd(process);
    return;
  }
  try {
    // Nothing of the helper's stays open: not its listener, and no other sandbox's connection.
    check(::dup3(far_end.get(), kOrdersFd, O_CLOEXEC), "keep the channel");
    check(::dup3(helper.get(), kOrdersFd + 1, O_CLOEXEC), "keep watching the helper");
    check(::close_range(kOrdersFd + 2, ~0U, 0), "close the helper's descriptors");
    live(instance, filter, cgroup_, Fd(kOrdersFd + 1));
  } catch (const std::exception&) {
    ::_exit(1);
  }
  ::_exit(0);
}

void BlankSandbox::start(std::vector<std::string> fields, uid_t uid, const Fd& connection,
                         const std::vector<Fd>& copies) const {
  fields[0] = std::to_string(uid);
  std::vector<int> fds{connection.get()};
  for (const auto& copy : copies) fds.push_back(copy.get());
  send_message(orders_.get(), fields, fds);
}

}  // namespace karsa::helper
