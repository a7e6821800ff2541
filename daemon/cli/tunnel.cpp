#include "cli/tunnel.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/programs.hpp"
#include "cli/terminal.hpp"

namespace karsa::cli {
namespace {

// Whoever can open the forwarded socket acts as this person on the server.
fs::path private_folder() {
  const char* runtime = std::getenv("XDG_RUNTIME_DIR");
  auto folder = fs::path(runtime != nullptr && ::access(runtime, W_OK) == 0 ? runtime : "/tmp") /
                fmt::format("karsa-{}", ::getuid());
  ::mkdir(folder.c_str(), 0700);
  struct stat status{};
  check(::lstat(folder.c_str(), &status), "make " + folder.string());
  if (status.st_mode != (S_IFDIR | 0700) || status.st_uid != ::getuid()) {
    fail(Reason::forbidden, "{} is not a private folder of yours; remove it, or set XDG_RUNTIME_DIR", folder.string());
  }
  return folder;
}

Fd nothing() { return Fd(check(::open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null")); }

}  // namespace

Tunnel::Tunnel(std::string host, fs::path remote_socket)
    : host_(std::move(host)),
      remote_socket_(std::move(remote_socket)),
      stem_(private_folder() / fmt::format("{:x}", std::hash<std::string>()(host_ + " " + remote_socket_.string()))) {}

std::vector<std::string> Tunnel::ssh(std::vector<std::string> options) const {
  options.insert(options.begin(), {"ssh", "-S", stem_ + ".control"});
  options.insert(options.end(), {"--", host_});
  return options;
}

void Tunnel::open() const {
  for (const auto* ending : {".sock", ".control", ".log"}) fs::remove(stem_ + ending);
  const auto null = nothing();
  const auto words = ssh({"-f", "-N", "-E", stem_ + ".log", "-o", "ControlMaster=yes", "-o", "ControlPersist=10m", "-o",
                          "ServerAliveInterval=15", "-o", "ClearAllForwardings=no", "-L",
                          fmt::format("{}.sock:{}", stem_, remote_socket_.string())});
  if (run_program(words, {null.get(), null.get()}) != 0) {
    fail(Reason::unavailable, "ssh could not log in to {0}: {1}\nMake `ssh {0}` work first.", host_,
         trim(read_file(stem_ + ".log")));
  }
}

Fd Tunnel::connect() const {
  const auto socket = stem_ + ".sock";
  if (Fd connection = connect_unix(socket, SOCK_STREAM)) return connection;
  // Commands that start together share one login.
  const Fd turn(check(::open((stem_ + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "lock the tunnel"));
  ::flock(turn.get(), LOCK_EX);
  if (Fd connection = connect_unix(socket, SOCK_STREAM)) return connection;
  open();
  Fd connection = connect_unix(socket, SOCK_STREAM);
  if (!connection) fail(Reason::unavailable, "ssh did not forward Karsa's socket: {}", trim(read_file(stem_ + ".log")));
  return connection;
}

int Tunnel::run_karsa(const std::vector<std::string>& arguments) const {
  connect();
  auto words =
      ssh({is_terminal(stdin) && is_terminal(stdout) ? "-t" : "-T", "-o", "ControlMaster=no", "-o", "LogLevel=ERROR"});
  // ssh hands its command to the remote shell as one line.
  words.insert(words.end(),
               {"env", "-u", "KARSA_HOST", shell_word("KARSA_SOCKET=" + remote_socket_.string()), "karsa"});
  std::ranges::transform(arguments, std::back_inserter(words), shell_word);
  // Without a terminal on the server it cannot prompt, and would wait in silence for what is typed here.
  const auto null = nothing();
  return run_program(std::move(words),
                     {.input = is_terminal(stdin) && !is_terminal(stdout) ? null.get() : STDIN_FILENO});
}

// sshd gives the same answer whether forwarding is off or nothing listens, so the server is asked which it is.
void Tunnel::explain_silence() const {
  if (!fs::exists(stem_ + ".log") || !read_file(stem_ + ".log").contains("open failed")) return;
  const auto null = nothing();
  auto ask = ssh({"-T", "-o", "ControlMaster=no", "-o", "LogLevel=QUIET"});
  ask.insert(ask.end(), {"test", "-S", shell_word(remote_socket_)});
  const int looked = run_program(ask, {null.get(), null.get()});
  // The next command logs in afresh, and so sees a changed sshd_config.
  run_program(ssh({"-q", "-O", "exit"}), {null.get(), null.get()});
  // An account that is only for the tunnel runs no command.
  if (looked > 1)
    fail(Reason::unavailable, "{} did not open {}: Karsa is not running there, or sshd does not forward that socket.",
         host_, remote_socket_.string());
  if (looked == 1)
    fail(Reason::unavailable, "Karsa is not running on {} ({} is missing). Start it there with `sudo karsa start`.",
         host_, remote_socket_.string());
  fail(Reason::forbidden,
       "sshd on {} does not forward Karsa's socket: forwarding is off. It needs AllowTcpForwarding and "
       "AllowStreamLocalForwarding "
       "in sshd_config, and a key without `restrict` or `no-port-forwarding`.",
       host_);
}

}  // namespace karsa::cli
