#include "base/network_policy.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

struct Range {
  std::array<uint8_t, 16> start;
  unsigned bits;

  bool holds(std::span<const uint8_t> address) const {
    const unsigned whole = bits / 8;
    if (!std::equal(start.begin(), start.begin() + whole, address.begin())) return false;
    return bits % 8 == 0 || (address[whole] ^ start.at(whole)) >> (8 - bits % 8) == 0;
  }
};

// IANA's special-purpose registries, multicast, and Azure's host service, which has a public-looking address.
constexpr std::array<Range, 14> kInternalV4{{{{10}, 8},
                                             {{100, 64}, 10},
                                             {{168, 63, 129, 16}, 32},
                                             {{169, 254}, 16},
                                             {{172, 16}, 12},
                                             {{192, 0, 0}, 24},
                                             {{192, 0, 2}, 24},
                                             {{192, 88, 99}, 24},
                                             {{192, 168}, 16},
                                             {{198, 18}, 15},
                                             {{198, 51, 100}, 24},
                                             {{203, 0, 113}, 24},
                                             {{224}, 3},
                                             {{0}, 8}}};
constexpr std::array<Range, 4> kInternalV6{
    {{{0x20, 0x01, 0x00}, 23}, {{0x20, 0x01, 0x0d, 0xb8}, 32}, {{0x20, 0x02}, 16}, {{0x3f, 0xff}, 20}}};
constexpr Range kGlobalV6{{0x20}, 3};
constexpr Range kMappedV4{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}, 96};
constexpr Range kTranslatedV4{{0, 0x64, 0xff, 0x9b}, 96};
constexpr Range kLoopbackV6{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, 128};

bool in_any(std::span<const Range> ranges, std::span<const uint8_t> address) {
  return std::ranges::any_of(ranges, [&](const Range& range) { return range.holds(address); });
}

AddressKind classify_v4(std::span<const uint8_t> address) {
  if (address[0] == 127) return AddressKind::loopback;
  return in_any(kInternalV4, address) ? AddressKind::internal : AddressKind::public_host;
}

bool covers(const Destination& rule, const Destination& destination) {
  if (rule.port != 0 && rule.port != destination.port) return false;
  if (rule.host.starts_with("*.")) return destination.host.ends_with(std::string_view(rule.host).substr(1));
  return rule.host == destination.host || (rule.host == "localhost" && destination.is_loopback());
}

}  // namespace

AddressKind classify_address(const std::string& address) {
  std::array<uint8_t, 16> bytes{};
  if (::inet_pton(AF_INET, address.c_str(), bytes.data()) == 1) return classify_v4(bytes);
  if (::inet_pton(AF_INET6, address.c_str(), bytes.data()) != 1) return AddressKind::not_an_address;
  if (kLoopbackV6.holds(bytes)) return AddressKind::loopback;
  if (kMappedV4.holds(bytes) || kTranslatedV4.holds(bytes)) return classify_v4(std::span(bytes).last(4));
  return kGlobalV6.holds(bytes) && !in_any(kInternalV6, bytes) ? AddressKind::public_host : AddressKind::internal;
}

std::string Destination::text() const {
  const auto name = host.contains(':') ? "[" + host + "]" : host;
  return port == 0 ? name : fmt::format("{}:{}", name, port);
}

bool Destination::is_loopback() const { return host == "localhost" || classify_address(host) == AddressKind::loopback; }

Destination parse_destination(std::string_view text) {
  const auto refuse = [&] {
    fail(Reason::invalid, "'{}' is not a host; write example.com, example.com:8443 or localhost:5432",
         excerpt(text, 80));
  };
  auto host = text;
  uint16_t port = 0;
  if (const auto colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    port = to_number<uint16_t>(text.substr(colon + 1)).value_or(0);
    if (port == 0) refuse();
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.ends_with('.')) host.remove_suffix(1);
  Destination destination{to_lower(host), port};
  const auto* letters = bracketed ? "abcdef0123456789.:" : "abcdefghijklmnopqrstuvwxyz0123456789.-_";
  // An empty label would give one host several spellings.
  if (host.empty() || host.starts_with('.') || host.ends_with('.') || host.contains("..")) refuse();
  if (host.size() > 253 || destination.host.find_first_not_of(letters) != std::string::npos) refuse();
  return destination;
}

Destination parse_allowed_host(std::string_view text) {
  text = trim(text);
  const bool wildcard = text.starts_with("*.");
  auto rule = parse_destination(text.substr(wildcard ? 2 : 0));
  if (wildcard) rule.host.insert(0, "*.");
  if (rule.is_loopback()) {
    if (rule.port == 0) fail(Reason::invalid, "'{}' needs a port, as in localhost:5432", text);
    rule.host = "localhost";
  }
  return rule;
}

bool NetworkPolicy::may_look_up(const Destination& destination) const {
  return may_dial(destination, AddressKind::public_host);
}

bool NetworkPolicy::may_dial(const Destination& destination, AddressKind address) const {
  const auto fits = [&](const Destination& rule) { return covers(rule, destination); };
  if (address == AddressKind::public_host && (mode == NetworkMode::open || std::ranges::any_of(familiar, fits)))
    return true;
  return std::ranges::any_of(allow, [&](const Destination& rule) {
    if (!covers(rule, destination)) return false;
    // Whoever controls a name controls where it points, so only `localhost:PORT` opens this machine's loopback,
    // and only a name listed in full opens an internal address.
    if (address == AddressKind::loopback) return rule.host == "localhost";
    return address == AddressKind::public_host || !rule.host.starts_with("*.");
  });
}

std::vector<uint16_t> NetworkPolicy::forwarded_ports() const {
  std::vector<uint16_t> ports;
  for (const auto& rule : allow) {
    if (rule.host == "localhost" && !std::ranges::contains(ports, rule.port)) ports.push_back(rule.port);
  }
  return ports;
}

void NetworkPolicy::narrow_to(const NetworkPolicy& other) {
  NetworkPolicy both{.mode = std::max(mode, other.mode)};
  for (const auto& rule : allow) {
    if (std::ranges::contains(other.allow, rule)) both.allow.push_back(rule);
  }
  for (const auto* rules :
       std::initializer_list<const std::vector<Destination>*>{&allow, &familiar, &other.allow, &other.familiar}) {
    std::ranges::copy_if(*rules, std::back_inserter(both.familiar),
                         [&](const Destination& rule) { return may_look_up(rule) && other.may_look_up(rule); });
  }
  *this = std::move(both);
}

}  // namespace karsa
