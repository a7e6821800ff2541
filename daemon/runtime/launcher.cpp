#include "runtime/launcher.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/layout.hpp"
#include "base/text.hpp"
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

std::vector<std::string> encode(const helper::Launch& launch) {
  std::vector<std::string> fields{"launch", launch.user, launch.directory, "limits"};
  for (const auto limit : {launch.limits.memory_mb, launch.limits.tasks, launch.limits.cpu_percent})
    fields.push_back(std::to_string(limit));
  for (const auto& word : launch.command) fields.insert(fields.end(), {"arg", word});
  for (const auto& variable : launch.environment) fields.insert(fields.end(), {"env", variable});
  for (const auto port : launch.ports) fields.insert(fields.end(), {"port", std::to_string(port)});
  for (const auto& folder : launch.folders) {
    fields.insert(fields.end(), {helper::kAccessKeys.at(static_cast<size_t>(folder.access)), folder.source,
                                 folder.target, std::to_string(folder.owner)});
  }
  return fields;
}

// `name` includes the space before the count.
bool has_counted(const Fd& events, std::string_view name) {
  std::string text(256, '\0');
  return ::pread(events.get(), text.data(), text.size(), 0) > 0 && text.contains(name) &&
         !text.contains(fmt::format("{}0", name));
}

std::optional<Limit> limit_reached(const Sandbox& sandbox) {
  if (!sandbox.memory_events) return std::nullopt;
  if (has_counted(sandbox.memory_events, "oom_kill ")) return Limit::memory;
  if (has_counted(sandbox.task_events, "max ")) return Limit::tasks;
  return std::nullopt;
}

}  // namespace

int ExitStatus::shell_code() const { return code.value_or(128 + signal.value_or(SIGKILL)); }

std::string ExitStatus::text() const {
  if (limit == Limit::memory)
    return "reached its memory limit (raise it with `karsa agent update AGENT --memory-mb N`)";
  if (limit == Limit::tasks)
    return "reached its process limit (raise it with `karsa agent update AGENT --max-tasks N`)";
  if (code) return fmt::format("exited with code {}", *code);
  if (!signal) return "lost its sandbox (karsa-privhelper stopped)";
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

Watch watch_end(Loop& loop, const Sandbox& sandbox, const std::function<void(ExitStatus)>& ended) {
  auto watches = std::make_shared<std::vector<Watch>>();
  watches->push_back(loop.while_readable(sandbox.control.get(), [&sandbox, ended] {
    const auto limit = limit_reached(sandbox);
    ended(limit ? ExitStatus{.limit = limit} : read_exit_status(sandbox));
  }));
  if (!sandbox.memory_events) return watches;
  for (const Fd* events : {&sandbox.memory_events, &sandbox.task_events}) {
    watches->push_back(loop.while_changed(events->get(), [&sandbox, ended] {
      if (const auto limit = limit_reached(sandbox)) ended({.limit = limit});
    }));
  }
  return watches;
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
  auto [connection, reply] = ask(encode(launch), kPatienceSeconds);
  auto& fds = reply.fds;
  const auto counters = helper::kFirstPort + launch.ports.size();
  if (fds.size() != counters && fds.size() != counters + 2) helper_is_missing("it is of another version");
  Sandbox sandbox{std::move(connection),           std::move(fds[helper::kInput]),   std::move(fds[helper::kOutput]),
                  std::move(fds[helper::kErrors]), std::move(fds[helper::kGateway]), {}};
  for (size_t at = 0; at < launch.ports.size(); ++at)
    sandbox.ports.emplace_back(launch.ports[at], std::move(fds[helper::kFirstPort + at]));
  if (fds.size() > counters) {
    sandbox.memory_events = std::move(fds[counters]);
    sandbox.task_events = std::move(fds[counters + 1]);
  }
  return sandbox;
}

void Launcher::add_user(const std::string& name) const { ask({"add-user", name}, kPatienceSeconds); }
void Launcher::remove_user(const std::string& name) const { ask({"remove-user", name}, kPatienceSeconds); }
bool Launcher::enforces_limits() const { return ask({"ping"}, kPingPatienceSeconds).second.fields.back() == "limits"; }

}  // namespace karsa
