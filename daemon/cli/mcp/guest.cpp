#include "cli/mcp/guest.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

#include "base/ids.hpp"
#include "cli/command.hpp"
#include "cli/mcp/harness_settings.hpp"
#include "cli/mcp/user_files.hpp"

namespace karsa::cli {
namespace {

using Steady = std::chrono::steady_clock;

constexpr int kRetryPauseMs = 100;
constexpr int kLoginPauseMs = 1500;

// Claude Code's hooks follow its shell from folder to folder.
fs::path working_folder(std::string_view client) {
  const char* project = client == kClaudeCode ? std::getenv("CLAUDE_PROJECT_DIR") : nullptr;
  return project != nullptr ? project : fs::current_path();
}

void await(int connection, int cancellation, int timeout_ms) {
  std::array watched{pollfd{connection, POLLIN, 0}, pollfd{cancellation, POLLIN, 0}};
  check(retry_interrupted([&] { return ::poll(watched.data(), watched.size(), timeout_ms); }), "wait for Karsa");
  if (watched[0].revents == 0 && watched[1].revents != 0) throw Cancelled();
}

}  // namespace

Guest::Guest(Endpoint endpoint, std::string_view host, std::string_view client, const fs::path& folder)
    : endpoint_(std::move(endpoint)),
      folder_(fs::weakly_canonical(folder.empty() ? working_folder(client) : folder) / ""),
      stem_(state_file("guests",
                       fmt::format("{}\n{}\n{}\n{}", host, endpoint_.socket.string(), client, folder_.string()))) {}

std::string Guest::token() const {
  return endpoint_.token.empty() ? std::string(trim(read_if_present(file(".token")).value_or(""))) : endpoint_.token;
}

json::value Guest::call_as(std::string token, std::string_view method, json::object params, CallLimits limits) const {
  auto endpoint = endpoint_;
  endpoint.token = std::move(token);
  // The key makes it safe to ask again. A read that waits asks again for the time that is left.
  auto key = random_text(20);
  const auto wait = std::chrono::seconds(std::clamp<int64_t>(JsonView::member(params, "wait").integer(), 0, 60));
  const auto end_of_wait = Steady::now() + wait;
  for (;;) {
    bool has_connected = false;
    try {
      HttpClient http(endpoint);
      has_connected = true;
      http.send("POST", endpoint.base("") + "/rpc", rpc_body(method, params),
                limits.patience == Duration() ? "" : fmt::format("Idempotency-Key: {}\r\n", key));
      await(http.fd(), limits.cancellation, -1);
      return result_of(http.receive());
    } catch (const Error& error) {
      if (error.reason() != Reason::unavailable || Steady::now() >= end_of_wait + limits.patience) throw;
      // Failed logins must not pile up at an sshd.
      if (is_remote() && !has_connected) throw;
    }
    await(-1, limits.cancellation, is_remote() ? kLoginPauseMs : kRetryPauseMs);
    if (wait.count() == 0) continue;
    params["wait"] = std::max<int64_t>(std::chrono::ceil<std::chrono::seconds>(end_of_wait - Steady::now()).count(), 0);
    key = random_text(20);
  }
}

json::value Guest::call(std::string_view method, json::object params, CallLimits limits) const {
  auto own = token();
  // Without a token the daemon would take this for the person whose account it runs in.
  if (own.empty() && !endpoint_.is_sandbox())
    fail(Reason::unauthorized, "you have joined no channel from this folder; ask your user for a link, and call join");
  return call_as(std::move(own), method, std::move(params), limits);
}

json::value Guest::join(json::object params, CallLimits limits) const {
  constexpr std::string_view kJoin = "karsa/channel/join";
  const std::string link(trim(JsonView::member(params, "link").text()));
  if (link.empty() || !std::ranges::all_of(link, [](char letter) { return letter > ' ' && letter <= '~'; }))
    fail(Reason::link_invalid, "`link` must be the link that `karsa chat link` printed, and nothing else");
  params["link"] = link;
  if (endpoint_.is_sandbox() || !endpoint_.token.empty()) return call(kJoin, std::move(params), limits);

  // A link works once: the token must have a place before it is asked for, and two joins must not make two guests.
  prepare_state(stem_);
  const Fd turn(check(::open(file(".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "lock the guest's token"));
  check(retry_interrupted([&] { return ::flock(turn.get(), LOCK_EX); }), "lock the guest's token");
  try {
    return call(kJoin, params, limits);
  } catch (const Error& error) {
    if (error.reason() != Reason::unauthorized) throw;
  }
  auto joined = call_as(link, kJoin, std::move(params), {.patience = limits.patience});
  replace_file(file(".token"), JsonView(joined)["token"].text());
  joined.as_object().erase("token");
  return joined;
}

}  // namespace karsa::cli
