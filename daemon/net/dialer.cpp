#include "net/dialer.hpp"

#include <ifaddrs.h>

#include "base/error.hpp"

namespace karsa {
namespace {

using asio::ip::tcp;

constexpr auto kConnectTime = std::chrono::seconds(10);
constexpr size_t kMaxAddresses = 4;

struct Resolved {
  std::vector<std::pair<tcp::endpoint, AddressKind>> addresses;
  error_code error;
};

// This machine's own public addresses lead to services that a firewall in front of it would hide.
bool is_own(const asio::ip::address& address) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) < 0) return true;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> interfaces(first, ::freeifaddrs);
  const bool is_mapped = address.is_v6() && address.to_v6().is_v4_mapped();
  const auto plain = is_mapped ? asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()) : address;
  for (const ifaddrs* one = first; one != nullptr; one = one->ifa_next) {
    const auto family = one->ifa_addr == nullptr ? AF_UNSPEC : one->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    tcp::endpoint own;
    std::memcpy(own.data(), one->ifa_addr, family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
    if (own.address() == plain) return true;
  }
  return false;
}

AddressKind classify(const asio::ip::address& address) {
  const auto kind = classify_address(address.to_string());
  if (kind == AddressKind::not_an_address) return AddressKind::internal;  // it has a scope: link-local
  return kind == AddressKind::public_host && is_own(address) ? AddressKind::internal : kind;
}

Resolved resolve(asio::io_context& io, const Destination& destination) {
  Resolved resolved;
  for (const auto& entry : tcp::resolver(io).resolve(destination.host, std::to_string(destination.port),
                                                     tcp::resolver::numeric_service, resolved.error)) {
    resolved.addresses.emplace_back(entry.endpoint(), classify(entry.endpoint().address()));
  }
  return resolved;
}

}  // namespace

Task<Dialled> Dialer::dial(Destination destination, std::string for_whom, std::function<bool(AddressKind)> permitted) {
  const auto look_up = [&](auto done) {
    resolvers_.run([this, destination, done] { done(resolve(loop_.io(), destination)); }, for_whom);
  };
  const auto resolved = co_await loop_.wait_for<Resolved>(look_up);
  error_code last_error = resolved.error;
  size_t tried = 0;
  for (const auto& [endpoint, kind] : resolved.addresses) {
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
