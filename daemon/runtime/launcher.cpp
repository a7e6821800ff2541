#include "runtime/launcher.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/layout.hpp"
#include "base/utf8.hpp"

namespace karsa {
namespace {

// A launch searches the shared folders, which takes long on a cold disk.
constexpr int kPatienceSeconds = 120;
constexpr int kPingPatienceSeconds = 5;

[[noreturn]] void helper_is_missing(std::string_view cause) {
  fail(Reason::unavailable,
       "karsa-privhelper does not answer ({}), so no agent can run. Start it with `sudo karsa start`; if that fails, "
       "reinstall Karsa.",
       cause);
}

}  // namespace

int ExitStatus::shell_code() const { return code.value_or(128 + signal.value_or(SIGKILL)); }

std::string ExitStatus::text() const {
  if (code) return fmt::format("exited with code {}", *code);
  if (!signal) return "lost its sandbox, as happens when the helper stops";
  return fmt::format("was killed by signal {} ({})", *signal, ::strsignal(*signal));
}

ExitStatus read_exit_status(const Sandbox& sandbox) try {
  const auto message = helper::receive_message(sandbox.control.get());
  if (!message || message->fields.size() != 2 || message->fields[0] != "exited") return {};
  const auto status = static_cast<int>(helper::parse_number(message->fields[1]));
  return WIFEXITED(status) ? ExitStatus{.code = WEXITSTATUS(status)} : ExitStatus{.signal = WTERMSIG(status)};
} catch (const std::exception&) {
  return {};
}

std::pair<Fd, helper::Message> Launcher::ask(const std::vector<std::string>& request, int patience_seconds) const {
  Fd connection = connect_unix(socket_, SOCK_SEQPACKET | SOCK_NONBLOCK);
  if (!connection) helper_is_missing(std::strerror(errno));
  std::optional<helper::Message> reply;
  try {
    helper::send_message(connection.get(), request);
    pollfd answered{connection.get(), POLLIN, 0};
    if (retry_interrupted([&] { return ::poll(&answered, 1, patience_seconds * 1000); }) == 0)
      helper_is_missing("it is stuck");
    reply = helper::receive_message(connection.get());
  } catch (const helper::Refusal& refusal) {
    fail(Reason::invalid, "{}", refusal.what());
  } catch (const std::system_error& error) {
    helper_is_missing(error.code().message());
  }
  if (!reply) helper_is_missing("it closed the connection");
  if (reply->fields[0] == "refused") fail(Reason::forbidden, "{}", to_utf8(reply->fields.back()));
  return {std::move(connection), std::move(*reply)};
}

Sandbox Launcher::launch(const helper::Launch& launch) const {
  auto [connection, reply] = ask(helper::encode(launch), kPatienceSeconds);
  auto& fds = reply.fds;
  if (fds.size() != helper::kFirstPort + launch.ports.size()) helper_is_missing("it is of another version");
  Sandbox sandbox{std::move(connection),           std::move(fds[helper::kInput]),   std::move(fds[helper::kOutput]),
                  std::move(fds[helper::kErrors]), std::move(fds[helper::kGateway]), {}};
  for (size_t at = 0; at < launch.ports.size(); ++at)
    sandbox.ports.emplace_back(launch.ports[at], std::move(fds[helper::kFirstPort + at]));
  return sandbox;
}

void Launcher::add_user(const std::string& name) const { ask({"add-user", name}, kPatienceSeconds); }
void Launcher::remove_user(const std::string& name) const { ask({"remove-user", name}, kPatienceSeconds); }
void Launcher::ping() const { ask({"ping"}, kPingPatienceSeconds); }

}  // namespace karsa
