#include "net/dialer.hpp"

#include <boost/asio/ip/udp.hpp>

#include "base/error.hpp"

namespace karsa {
namespace {

using asio::ip::tcp;

constexpr auto kConnectTime = std::chrono::seconds(10);
constexpr size_t kMaxAddresses = 4;

struct Resolved {
  std::vector<tcp::endpoint> endpoints;
  error_code error;
};

Resolved resolve(asio::io_context& io, const Destination& destination) {
  Resolved resolved;
  for (const auto& entry : tcp::resolver(io).resolve(destination.host, std::to_string(destination.port),
                                                     tcp::resolver::numeric_service, resolved.error)) {
    resolved.endpoints.push_back(entry.endpoint());
  }
  return resolved;
}

// This machine's own public address leads to services that a firewall in front of it would hide.
// Connecting a UDP socket asks the routing table and sends nothing.
AddressKind classify(asio::io_context& io, const tcp::endpoint& endpoint) {
  const auto kind = classify_address(endpoint.address().to_string());
  if (kind == AddressKind::not_an_address) return AddressKind::internal;  // it has a scope: link-local
  if (kind != AddressKind::public_host) return kind;
  asio::ip::udp::socket probe(io);
  error_code no_route;
  probe.connect({endpoint.address(), endpoint.port()}, no_route);
  return !no_route && probe.local_endpoint().address() == endpoint.address() ? AddressKind::internal : kind;
}

}  // namespace

Task<Dialled> Dialer::dial(Destination destination, std::function<bool(AddressKind)> permitted) {
  const auto look_up = [&](auto done) {
    resolvers_.run([this, destination, done] { done(resolve(loop_.io(), destination)); });
  };
  const auto resolved = co_await loop_.wait_for<Resolved>(look_up);
  error_code last_error = resolved.error;
  size_t tried = 0;
  for (const auto& endpoint : resolved.endpoints) {
    const auto kind = classify(loop_.io(), endpoint);
    if (!permitted(kind) || ++tried > kMaxAddresses) continue;
    Socket socket(loop_.io());
    const auto deadline = loop_.after(kConnectTime, [&socket] { close_quietly(socket); });
    const Socket::endpoint_type address(endpoint);
    const auto [error] = co_await socket.async_connect(address, kNoThrow);
    if (!error) {
      socket.set_option(tcp::no_delay(true));
      co_return Dialled{std::move(socket), kind};
    }
    last_error = error == asio::error::operation_aborted ? asio::error::timed_out : error;
  }
  if (!last_error) fail(Reason::forbidden, "it is on the server itself or on a private network");
  fail(Reason::unavailable, "{}", last_error.message());
}

}  // namespace karsa
