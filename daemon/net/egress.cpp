#include "net/egress.hpp"

#include <boost/endian/conversion.hpp>
#include <boost/url/parse.hpp>

#include "features/automation/fns.hpp"

namespace karsa {
namespace {

using namespace std::string_view_literals;

// From RFC 1928.
enum SocksCode : char { kSucceeded = 0, kConnect = 1, kNotAllowed = 2, kHostUnreachable = 4, kUnsupportedCommand = 7 };
enum SocksAddress : char { kIPv4 = 1, kName = 3, kIPv6 = 4 };

std::string socks_reply(SocksCode code) { return std::string{kSocksVersion, code, 0, kIPv4, 0, 0, 0, 0, 0, 0}; }

std::string how_to_open(const Pass& pass, const Destination& destination) {
  const auto caller = pass.caller.value_or(Caller{.user = UserId("AGENT")});
  const auto command = caller.user == fn_user_of(caller.project) ? "fn network" : "agent network " + caller.user.str();
  return fmt::format("A person can open it with `karsa {} --allow {}`.", command, destination.text());
}

// Passes the end of the stream on too. After an error, both sides are closed.
Task<> pump(std::shared_ptr<Socket> from, std::shared_ptr<Socket> to, std::function<void(size_t)> copied) {
  std::string chunk(size_t{64} * 1024, '\0');
  for (;;) {
    const auto [read_error, size] = co_await from->async_read_some(asio::buffer(chunk), kNoThrow);
    error_code ignored;
    if (read_error == asio::error::eof) to->shutdown(Socket::shutdown_send, ignored);
    if (read_error == asio::error::eof) co_return;
    if (read_error) break;
    if (copied) copied(size);
    const auto [write_error, written] = co_await asio::async_write(*to, asio::buffer(chunk, size), kNoThrow);
    if (write_error) break;
  }
  close_quietly(*from);
  close_quietly(*to);
}

// The connection will carry this one request, so that the next is judged afresh.
std::string head_for_origin(const HttpRequest& request, const boost::urls::url_view& url) {
  const std::string_view target = url.encoded_target();
  auto head = fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\n", std::string_view(request.method_string()),
                          target.starts_with('/') ? "" : "/", target, std::string_view(url.encoded_host_and_port()));
  for (const auto& field : request) {
    const auto name = field.name();
    if (name == http::field::host || name == http::field::connection || name == http::field::keep_alive ||
        name == http::field::proxy_connection || name == http::field::proxy_authorization) {
      continue;
    }
    head += fmt::format("{}: {}\r\n", std::string_view(field.name_string()), std::string_view(field.value()));
  }
  return head + (request.count(http::field::upgrade) > 0 ? "Connection: Upgrade\r\n\r\n" : "Connection: close\r\n\r\n");
}

}  // namespace

Task<> Egress::connect(Destination destination) {
  const auto& pass = visit_->pass();
  const bool can_ask = pass.network.mode == NetworkMode::ask && !pass.network.may_look_up(destination) &&
                       !destination.is_loopback() && classify_address(destination.host) != AddressKind::internal;
  try {
    if (can_ask) fail(Reason::forbidden, "it needs a person's yes, and Karsa is asking for one");
    if (!pass.network.may_look_up(destination))
      fail(Reason::forbidden, "this agent's network mode is `{}`",
           pass.network.mode == NetworkMode::ask ? "ask" : "none");
    auto dialling = dialer_.dial(destination, pass.caller ? pass.caller->user.str() : "job",
                                 [&](AddressKind kind) { return pass.network.may_dial(destination, kind); });
    auto dialled = co_await std::move(dialling);
    server_ = std::make_shared<Socket>(std::move(dialled.socket));
    server_tie_ = visit_->tie(*server_, [destination, kind = dialled.kind](const NetworkPolicy& policy) {
      return policy.may_dial(destination, kind);
    });
  } catch (const Error& error) {
    if (error.reason() != Reason::forbidden)
      fail(Reason::unavailable, "cannot reach {}: {}", destination.text(), error.what());
    const auto reason = fmt::format("Karsa blocked {}: {}. {}", destination.text(), error.what(),
                                    can_ask ? "End your turn to hear the answer." : how_to_open(pass, destination));
    visit_->observer().blocked({reason, destination.text(), can_ask});
    throw Error(Reason::forbidden, reason);
  }
  visit_->observer().connected(destination);
}

Task<> Egress::relay(std::string first_bytes) {
  first_bytes += client_->take_unread();
  co_await asio::async_write(*server_, asio::buffer(first_bytes), use_awaitable);
  const std::shared_ptr<Socket> client(client_, &client_->socket());
  // This task holds the ties to the visit, so it has to outlast both directions.
  const auto uploaded =
      std::make_shared<asio::steady_timer>(client_->loop().io(), asio::steady_timer::time_point::max());
  asio::co_spawn(client_->loop().io(), pump(client, server_, nullptr), [uploaded](const std::exception_ptr&) {
    uploaded->expires_at(asio::steady_timer::time_point::min());
  });
  auto download = pump(server_, client, [this](size_t bytes) { visit_->observer().downloaded(bytes); });
  co_await std::move(download);
  co_await uploaded->async_wait(kNoThrow);
}

Task<> Egress::serve_http() {
  const auto& request = client_->request();
  const bool tunnel = request.method() == http::verb::connect;
  const auto url = boost::urls::parse_uri(request.target());
  std::optional<Error> failure;
  try {
    if (!tunnel && (!url || url->scheme_id() != boost::urls::scheme::http))
      fail(Reason::invalid, "the proxy takes http:// URLs, and CONNECT for the rest");
    auto destination =
        parse_destination(tunnel ? std::string_view(request.target()) : std::string_view(url->encoded_host_and_port()));
    if (destination.port == 0) destination.port = tunnel ? 443 : 80;
    co_await connect(destination);
  } catch (const Error& error) {
    failure = error;
  }
  if (failure) {
    // Of a failed CONNECT, most programs show the status line alone.
    const auto status = failure->reason() == Reason::unavailable ? 502
                        : failure->reason() == Reason::forbidden ? 403
                                                                 : 400;
    const std::string_view text = failure->what();
    const auto reply = fmt::format(
        "HTTP/1.1 {} {}\r\nProxy-Status: karsa\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: "
        "close\r\n\r\n{}\n",
        status, text, text.size() + 1, text);
    co_await client_->write(reply);
    co_return;
  }
  if (tunnel) co_await client_->write("HTTP/1.1 200 Connection established\r\n\r\n");
  std::string head = tunnel ? "" : head_for_origin(request, *url);
  co_await relay(std::move(head));
}

Task<Destination> Egress::read_socks_request() {
  const auto greeting = co_await client_->read_exactly(2);
  co_await client_->read_exactly(static_cast<unsigned char>(greeting[1]));
  co_await client_->write("\x05\x00"sv);  // no login: the listener is the identity
  const auto request = co_await client_->read_exactly(4);
  size_t length = request[3] == kIPv4 ? 4 : 16;
  if (request[3] == kName) {
    const auto prefix = co_await client_->read_exactly(1);
    length = static_cast<unsigned char>(prefix[0]);
  }
  auto host = co_await client_->read_exactly(length);
  const auto port = co_await client_->read_exactly(2);
  if (request[1] != kConnect) fail(Reason::invalid, "only CONNECT is served");
  if (request[3] != kName) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    host = ::inet_ntop(request[3] == kIPv4 ? AF_INET : AF_INET6, host.data(), text.data(), text.size());
  }
  co_return parse_destination(
      Destination{host, boost::endian::load_big_u16(reinterpret_cast<const unsigned char*>(port.data()))}.text());
}

Task<> Egress::serve_socks() {
  SocksCode code = kSucceeded;
  try {
    auto destination = co_await read_socks_request();
    co_await connect(std::move(destination));
  } catch (const Error& error) {
    code = error.reason() == Reason::forbidden ? kNotAllowed
           : error.reason() == Reason::invalid ? kUnsupportedCommand
                                               : kHostUnreachable;
  }
  const auto reply = socks_reply(code);
  co_await client_->write(reply);
  if (code == kSucceeded) co_await relay("");
}

Task<> Egress::serve_port(uint16_t port) {
  const Destination destination{"localhost", port};
  try {
    co_await connect(destination);
  } catch (const Error&) {
    co_return;  // closing is all that a bare port can say
  }
  co_await relay("");
}

}  // namespace karsa
