#include "net/people_server.hpp"

#include "base/text.hpp"
#include "features/guests/grants.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxConnectionsPerUid = 256;
// Past the limit, this many more are told why; the rest are just closed.
constexpr size_t kMaxRefusalsPerUid = 32;
constexpr auto kLongestClose = std::chrono::seconds(5);
constexpr auto kTrustMembership = std::chrono::seconds(1);

Caller identify(uid_t uid) {
  auto account = find_account(uid);
  if (!account || (uid != 0 && !is_member(*account))) {
    throw HttpError(http::status::forbidden, Reason::forbidden,
                    fmt::format("{0} is not in the group karsa. An administrator can fix that with `sudo usermod -aG "
                                "karsa {0}`; no new login is needed",
                                account ? account->name : std::to_string(uid)));
  }
  return Caller::person(std::move(*account));
}

}  // namespace

PeopleServer::PeopleServer(AsioLoop& loop, Store& store, ApiRoutes& routes, Fd listener)
    : loop_(loop),
      store_(store),
      routes_(routes),
      accepting_(loop.accept_on(std::move(listener), [this](Socket socket) { accept(std::move(socket)); })),
      when_answered_(new std::function<void()>, [](const std::function<void()>* then) {
        if (const std::unique_ptr<const std::function<void()>> owned(then); *owned) (*owned)();
      }) {}

void PeopleServer::close(std::function<void()> then) {
  accepting_ = nullptr;
  closing_deadline_ = loop_.after(kLongestClose, then);
  *std::exchange(when_answered_, nullptr) = std::move(then);
}

void PeopleServer::accept(Socket socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) return;
  if (connections_[peer.uid] >= kMaxConnectionsPerUid + kMaxRefusalsPerUid) return;
  loop_.spawn(serve(std::make_shared<Connection>(loop_, std::move(socket)), peer.uid, when_answered_));
}

Caller PeopleServer::admit_guest(std::string_view authorization, uid_t uid) try {
  Caller guest;
  store_.read_here([&](Transaction& tx) {
    guest = guest_with(tx, trim(authorization.substr(std::min(authorization.find(' '), authorization.size()))));
  });
  guest.peer = uid;
  return guest;
} catch (const Error& error) {
  throw HttpError(http::status::unauthorized, error.reason(), error.what());
}

Task<> PeopleServer::serve(std::shared_ptr<Connection> connection, uid_t uid, Watch owed) {
  const bool one_too_many = ++connections_[uid] > kMaxConnectionsPerUid;
  const Watch counted(nullptr, [this, uid](void*) { --connections_[uid]; });
  std::optional<HttpError> refusal;
  try {
    if (one_too_many) {
      throw HttpError(
          http::status::too_many_requests, Reason::unavailable,
          fmt::format("you have {} connections open, which is the limit; close some", kMaxConnectionsPerUid));
    }
    Caller caller;
    std::chrono::steady_clock::time_point trusted_until;
    for (bool open = true; open;) {
      open = co_await connection->await_request();
      if (!open) break;
      co_await connection->read_head();
      // Whoever shows a token is a guest, whatever their account could do.
      const std::string_view authorization = connection->request()[http::field::authorization];
      if (const auto now = std::chrono::steady_clock::now(); !authorization.empty()) {
        caller = admit_guest(authorization, uid);
      } else if (caller.is_guest || now >= trusted_until) {
        caller = identify(uid);
        trusted_until = now + kTrustMembership;
      }
      // A stream is owed nothing: its client comes back with its cursor.
      if (!connection->request().target().ends_with("/rpc") && !connection->request().target().ends_with("/mcp"))
        owed = nullptr;
      else if (!owed)
        owed = when_answered_;
      open = co_await routes_.serve(connection, caller, std::string(connection->request().target()));
      owed = nullptr;
    }
  } catch (const HttpError& error) {
    refusal = error;
  }
  if (refusal) co_await connection->refuse(*refusal);
}

}  // namespace karsa
