// karsa-privhelper: the only part of Karsa that runs as root. It makes agents' users and sandboxes.
#include <poll.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include <csignal>
#include <list>

#include "privhelper/folder_policy.hpp"
#include "privhelper/mounts.hpp"
#include "privhelper/sandbox.hpp"
#include "privhelper/users.hpp"

namespace karsa::helper {
namespace {

constexpr size_t kMaxClients = 4096;

struct Client {
  Fd connection;
  Fd sandbox;  // a pidfd, once the client has launched one
  Cgroup cgroup;
  bool hung_up = false;
};

void refuse(const Fd& connection, const std::string& reason) try {
  send_message(connection.get(), {"refused", reason.substr(0, 2000)});
} catch (const std::exception&) {
  return;  // the client has left, and nobody else needs to know
}

void reap(const Fd& process) {
  siginfo_t ended{};
  ::waitid(P_PIDFD, process.get(), &ended, WEXITED);
}

class Server {
 public:
  Server(const Instance& instance, int listener) : instance_(instance), listener_(listener) { prepare_blank(); }

  void wait_and_handle() {
    std::vector<pollfd> watched{{clients_.size() < kMaxClients ? listener_ : -1, POLLIN, 0}};
    for (const auto& client : clients_) {
      // After a launch, nothing more is read: only the hang-up counts.
      const int16_t wanted = client.sandbox ? POLLRDHUP : POLLIN;
      watched.push_back({client.hung_up ? -1 : client.connection.get(), wanted, 0});
      watched.push_back({client.sandbox.get(), POLLIN, 0});
    }
    check(retry_interrupted([&] { return ::poll(watched.data(), watched.size(), -1); }), "wait for requests");
    auto client = clients_.begin();
    for (size_t at = 1; at < watched.size(); at += 2) {
      const bool keep = handle(*client, watched[at].revents != 0, watched[at + 1].revents != 0);
      client = keep ? std::next(client) : clients_.erase(client);
    }
    if (watched[0].revents != 0) accept_client();
  }

 private:
  void accept_client() {
    Fd connection(::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (::getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) return;
    if (peer.uid != instance_.daemon.uid) return refuse(connection, "the helper serves only the user _karsa");
    clients_.push_back({std::move(connection)});
  }

  // Returns whether the client stays.
  bool handle(Client& client, bool connection_ready, bool sandbox_ended) {
    if (sandbox_ended) {
      reap(client.sandbox);
      return false;
    }
    if (!connection_ready) return true;
    if (client.sandbox) {
      // Ending a pid namespace's first process ends all of them.
      ::syscall(SYS_pidfd_send_signal, client.sandbox.get(), SIGKILL, nullptr, 0);
      client.hung_up = true;
      return true;
    }
    try {
      if (const auto request = receive_message(client.connection.get())) answer(client, *request);
    } catch (const std::exception& error) {
      refuse(client.connection, error.what());
    }
    return static_cast<bool>(client.sandbox);
  }

  // Everything that root does for the daemon.
  void answer(Client& client, const Message& request) {
    const auto& fields = request.fields;
    if (!request.fds.empty()) throw Refusal("malformed message: it carries descriptors");
    if (fields[0] == "launch") return launch(client, fields);
    if (fields[0] == "ping" && fields.size() == 1)
      return send_message(client.connection.get(), {"done", blank_ && blank_->cgroup() ? "limits" : "no-limits"});
    if (fields[0] == "add-user" && fields.size() == 2) {
      ensure_user(instance_, fields[1]);
    } else if (fields[0] == "remove-user" && fields.size() == 2) {
      remove_user(instance_, fields[1]);
    } else {
      throw Refusal("malformed message: unknown request");
    }
    send_message(client.connection.get(), {"done"});
  }

  void launch(Client& client, const std::vector<std::string>& fields) {
    const auto request = decode_launch(fields);
    const uid_t uid = ensure_user(instance_, request.user);
    std::vector<Fd> copies;
    for (const auto& folder : request.folders) {
      const uint64_t attributes = MOUNT_ATTR_NODEV | (folder.access == Access::read_only ? MOUNT_ATTR_RDONLY : 0);
      const Fd source = open_shareable(instance_, folder);
      copies.push_back(is_installed_program(folder) ? copy_mount(source, attributes)
                                                    : copy_mount_for(uid, source, attributes, folder.source));
    }
    pollfd ended{blank_ ? blank_->process().get() : -1, POLLIN, 0};
    if (::poll(&ended, 1, 0) > 0) reap(blank_->process());
    if (!blank_ || ended.revents != 0) blank_.emplace(instance_, filter_);
    set_limits(blank_->cgroup(), request.limits);
    blank_->start(fields, uid, client.connection, copies);
    client.sandbox = std::move(blank_->process());
    client.cgroup = blank_->cgroup();
    prepare_blank();
  }

  void prepare_blank() try { blank_.emplace(instance_, filter_); } catch (const std::exception&) {
    blank_.reset();  // the next launch tries again, and reports the cause
  }

  const Instance& instance_;
  int listener_;
  SyscallFilter filter_;
  std::optional<BlankSandbox> blank_;
  std::list<Client> clients_;
};

}  // namespace
}  // namespace karsa::helper

int main(int argc, char** argv) try {
  using namespace karsa;
  namespace fs = std::filesystem;
  const auto daemon = find_account(kDaemonUser);
  if (argc != 3 || ::geteuid() != 0 || !daemon || ::sd_listen_fds(1) != 1) {
    throw helper::Refusal(
        "it is started by systemd or by `sudo karsa start`, with STATE_DIR, SETTINGS_DIR and a socket");
  }
  const helper::Instance instance{fs::weakly_canonical(argv[1]), fs::weakly_canonical(argv[2]),
                                  fs::canonical("/proc/self/exe").parent_path().parent_path(), *daemon};
  helper::Server server(instance, SD_LISTEN_FDS_START);
  ::sd_notify(1, "READY=1");
  for (;;) server.wait_and_handle();
} catch (const std::exception& error) {
  std::fprintf(stderr, "karsa-privhelper: %s\n", error.what());
  return 1;
}
