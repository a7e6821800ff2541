#include <sys/socket.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "net/egress.hpp"
#include "tests/fuzz/targets.hpp"

namespace karsa::fuzz {
namespace {

struct Observer : TrafficObserver {
  void connected(const Destination& /*destination*/) override { has_connected = true; }
  void blocked(const Block& block) override { host = block.host; }
  bool has_connected = false;
  std::string host;
};

Task<> serve(Dialer& dialer, std::shared_ptr<Connection> connection, std::shared_ptr<Visit> visit) {
  if (!co_await connection->await_request()) co_return;
  Egress egress(dialer, connection, visit);
  if (connection->unread().starts_with(kSocksVersion)) co_return co_await egress.serve_socks();
  co_await connection->read_head();
  co_await egress.serve_http();
}

}  // namespace

// HTTP, CONNECT or SOCKS from a sandbox whose network is closed, so that no name is looked up and nothing is dialled.
void proxy_request(std::string_view bytes) {
  static AsioLoop loop;
  static Dialer dialer(loop);
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "make a socket pair");
  const Fd sandbox(ends[0]);
  check(::send(sandbox.get(), bytes.data(), bytes.size(), MSG_DONTWAIT), "send the request");
  ::shutdown(sandbox.get(), SHUT_WR);
  Observer observer;
  asio::co_spawn(loop.io(),
                 serve(dialer, std::make_shared<Connection>(loop, Socket(loop.io(), {AF_UNIX, 0}, ends[1])),
                       std::make_shared<Visit>(Pass{.observer = &observer})),
                 [](const std::exception_ptr& /*ends_the_connection*/) {});
  loop.io().restart();
  loop.io().run();
  std::string reply(4096, '\0');
  reply.resize(std::max<ssize_t>(0, ::recv(sandbox.get(), reply.data(), reply.size(), MSG_DONTWAIT)));
  require(!observer.has_connected && !reply.starts_with("HTTP/1.1 200"), "a closed network stays closed");
  if (!observer.host.empty())
    require(parse_destination(observer.host).text() == observer.host, "the host on a card is the one that is judged");
  if (reply.starts_with("HTTP/"))
    require(split(reply.substr(0, reply.find("\r\n\r\n")), '\n').size() == 5,
            "a request adds no line to its reply's head");
}

}  // namespace karsa::fuzz
