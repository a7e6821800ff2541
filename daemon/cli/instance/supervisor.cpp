#include "cli/instance/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "base/accounts.hpp"
#include "base/time.hpp"
#include "cli/instance/setup.hpp"
#include "cli/terminal.hpp"

namespace karsa::cli {
namespace {

using namespace std::chrono_literals;

constexpr int kFirstPassedFd = 3;
constexpr auto kTimeToStop = 90s;
// A service that gives up this soon after its start would only do so again.
constexpr auto kFailedStart = 2s;

struct Service {
  std::string name;
  std::vector<std::string> command;
  std::optional<Account> user;
  fs::path socket_path;
  int socket_type = SOCK_STREAM;
  mode_t socket_mode = 0660;
  fs::path input = "/dev/null";
  Fd socket;
  pid_t pid = 0;
  std::chrono::steady_clock::time_point started_at;
};

void note(std::string_view text) { warn(fmt::format("{} {}", to_timestamp(system_time()), text)); }

void listen_for(Service& service, gid_t group) {
  const auto doing = "listen on " + service.socket_path.string();
  const auto address = unix_address(service.socket_path);
  fs::remove(service.socket_path);
  service.socket = Fd(check(::socket(AF_UNIX, service.socket_type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), doing));
  check(::bind(service.socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), doing);
  check(::chown(address.sun_path, 0, group) | ::chmod(address.sun_path, service.socket_mode), doing);
  check(::listen(service.socket.get(), SOMAXCONN), doing);
}

// The program and the assets are opened first: in a build, the service's user may have no path to them.
void become(Service& service) {
  check(::dup2(check(::open(service.input.c_str(), O_RDONLY | O_CLOEXEC), "open " + service.input.string()),
               STDIN_FILENO),
        "redirect");
  check(::chdir((programs_folder() / "share").c_str()), "find Karsa's assets");
  check(::dup2(::fcntl(service.socket.get(), F_DUPFD_CLOEXEC, kFirstPassedFd + 1), kFirstPassedFd), "pass the socket");
  const int program = check(::open(service.command[0].c_str(), O_PATH | O_CLOEXEC), "open " + service.command[0]);
  if (const auto& user = service.user) {
    check(::setgroups(0, nullptr), "drop groups");
    check(::setgid(user->gid), "change group");
    check(::setuid(user->uid), "change user");
    check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
  }
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  const sigset_t none{};
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  std::vector<std::string> environment{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8", "LISTEN_FDS=1",
                                       fmt::format("LISTEN_PID={}", ::getpid())};
  check(::fexecve(program, to_argv(service.command).data(), to_argv(environment).data()), "run " + service.command[0]);
}

void spawn(Service& service) {
  service.started_at = std::chrono::steady_clock::now();
  service.pid = check(::fork(), "fork");
  if (service.pid != 0) return;
  try {
    become(service);
  } catch (const std::exception& error) {
    note(fmt::format("{} cannot start: {}", service.name, error.what()));
  }
  ::_exit(1);
}

void stop(Service& service) {
  if (service.pid != 0) {
    ::kill(service.pid, SIGTERM);
    const auto deadline = std::chrono::steady_clock::now() + kTimeToStop;
    while (::waitpid(service.pid, nullptr, WNOHANG) == 0) {
      if (std::chrono::steady_clock::now() > deadline) ::kill(service.pid, SIGKILL);
      std::this_thread::sleep_for(2ms);
    }
    ::kill(-std::exchange(service.pid, 0), SIGKILL);
  }
  if (std::exchange(service.socket, {})) fs::remove(service.socket_path);
}

class Supervisor {
 public:
  explicit Supervisor(const Layout& layout) : account_(find_account(kDaemonUser).value()) {
    const auto bin = programs_folder() / "bin";
    daemon_ = {.name = "karsad",
               .command = {bin / "karsad"},
               .user = account_,
               .socket_path = layout.socket(),
               .socket_mode = 0666};
    if (!layout.root().empty()) daemon_.command.insert(daemon_.command.end(), {"--root", layout.root()});
    helper_ = {.name = "karsa-privhelper",
               .command = {bin / "karsa-privhelper", layout.state, layout.settings},
               .socket_path = layout.helper_socket(),
               .socket_type = SOCK_SEQPACKET};
    keyring_ = {.name = "the keyring",
                .command = {"/bin/sh", "keyring/start.sh", layout.state, layout.keyring_socket()},
                .user = account_,
                .socket_path = layout.keyring_socket(),
                .input = keyring_password_file(layout)};
    for (auto* service : {&helper_, &keyring_, &daemon_}) listen_for(*service, account_.gid);
  }

  // Returns whether it was told to stop.
  bool run(const sigset_t& blocked) {
    const Fd signals(check(::signalfd(-1, &blocked, SFD_CLOEXEC), "watch signals"));
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    spawn(helper_);
    spawn(daemon_);
    bool told_to_stop = false;
    while (daemon_.pid != 0 && !told_to_stop) {
      // The keyring starts on first use.
      std::array watched{pollfd{signals.get(), POLLIN, 0},
                         pollfd{keyring_.pid == 0 ? keyring_.socket.get() : -1, POLLIN, 0}};
      check(retry_interrupted([&] { return ::poll(watched.data(), watched.size(), -1); }), "wait");
      if (watched[1].revents != 0) spawn(keyring_);
      signalfd_siginfo signal{};
      if (watched[0].revents == 0 || ::read(signals.get(), &signal, sizeof signal) < 0) continue;
      if (signal.ssi_signo == SIGCHLD) reap();
      if (signal.ssi_signo == SIGUSR1) retry_helper();
      told_to_stop = signal.ssi_signo != SIGCHLD && signal.ssi_signo != SIGUSR1;
    }
    for (auto* service : {&daemon_, &keyring_, &helper_}) stop(*service);
    while (::wait(nullptr) > 0) {
    }
    return told_to_stop;
  }

 private:
  void reap() {
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      for (auto* service : {&daemon_, &helper_, &keyring_}) {
        if (service->pid == pid) ended(*service, status);
      }
    }
  }

  void ended(Service& service, int status) {
    note(WIFSIGNALED(status) ? fmt::format("{} was killed by signal {}", service.name, WTERMSIG(status))
                             : fmt::format("{} exited with code {}", service.name, WEXITSTATUS(status)));
    ::kill(-std::exchange(service.pid, 0), SIGKILL);
    const bool was_brief = std::chrono::steady_clock::now() - service.started_at < kFailedStart;
    if (&service == &keyring_) {
      // Those who still wait are turned away; they would start it again at once, perhaps for ever.
      while (Fd(::accept4(service.socket.get(), nullptr, nullptr, SOCK_CLOEXEC))) {
      }
    } else if (was_brief && WIFEXITED(status) && WEXITSTATUS(status) != 0) {
      stop(service);
    } else {
      if (was_brief) std::this_thread::sleep_for(100ms);
      spawn(service);
    }
  }

  void retry_helper() {
    if (helper_.pid != 0 && fs::exists(helper_.socket_path)) return;
    stop(helper_);
    listen_for(helper_, account_.gid);
    spawn(helper_);
  }

  Account account_;
  Service daemon_, helper_, keyring_;
};

// The supervisor holds a lock on this file, and its pid is in it.
Fd open_pid_file(const Layout& layout) {
  const auto path = layout.run / "karsa.pid";
  return Fd(check(::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600), "open " + path.string()));
}

bool signal_running(const Fd& pid_file, int signal) {
  if (::flock(pid_file.get(), LOCK_EX | LOCK_NB) == 0) return false;
  if (const auto pid = to_number<pid_t>(trim(read_to_end(pid_file.get(), "read the pid file")))) ::kill(*pid, signal);
  return true;
}

void record_pid(const Fd& pid_file, pid_t pid) {
  check(::ftruncate(pid_file.get(), 0), "write the pid file");
  write_all(pid_file.get(), fmt::format("{}\n", pid), "write the pid file");
}

std::vector<int> open_descriptors() {
  std::vector<int> found;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) found.push_back(std::stoi(entry.path().filename()));
  std::erase_if(found, [](int fd) {
    return fd < kFirstPassedFd || ::fcntl(fd, F_GETFD) < 0;
  });  // the listing's own is closed by now
  return found;
}

void detach(const Fd& log) {
  ::setsid();
  check(::dup2(Fd(::open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO) | ::dup2(log.get(), STDOUT_FILENO) |
            ::dup2(log.get(), STDERR_FILENO),
        "redirect");
  check(::chdir("/"), "leave the working folder");
}

}  // namespace

void start_supervised(const Layout& layout, Presence presence) {
  ::close_range(kFirstPassedFd, ~0U, CLOSE_RANGE_CLOEXEC);  // nothing of the caller's may stay open in the services
  const auto inherited = open_descriptors();
  const auto pid_file = open_pid_file(layout);
  if (signal_running(pid_file, SIGUSR1)) {
    if (presence == Presence::foreground) fail(Reason::conflict, "Karsa is running already; stop it first");
    return std::this_thread::sleep_for(50ms);
  }
  Supervisor supervisor(layout);
  sigset_t blocked{};
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1}) ::sigaddset(&blocked, signal);
  sigset_t before{};
  ::sigprocmask(SIG_BLOCK, &blocked, &before);
  if (presence == Presence::foreground) {
    record_pid(pid_file, ::getpid());
  } else {
    const Fd log(check(::open(layout.log.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600),
                       "open " + layout.log.string()));
    if (const pid_t child = check(::fork(), "fork"); child != 0) {
      ::sigprocmask(SIG_SETMASK, &before, nullptr);
      return record_pid(pid_file, child);
    }
    detach(log);
    for (const int fd : inherited) ::close(fd);
  }
  std::exit(supervisor.run(blocked) ? 0 : 1);
}

bool stop_supervised(const Layout& layout) {
  if (!fs::exists(layout.run)) return false;
  const auto pid_file = open_pid_file(layout);
  if (!signal_running(pid_file, SIGTERM)) return false;
  check(retry_interrupted([&] { return ::flock(pid_file.get(), LOCK_EX); }), "wait for Karsa to stop");
  return true;
}

}  // namespace karsa::cli
