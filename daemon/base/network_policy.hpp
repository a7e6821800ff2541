// Where an agent may connect. Pure rules: nothing here resolves a name or dials.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/enums.hpp"

namespace karsa {

// Strictest last. `ask` is closed too, but a blocked connection raises a card.
BOOST_DEFINE_ENUM_CLASS(NetworkMode, open, ask, closed)

enum class AddressKind : uint8_t { not_an_address, loopback, internal, public_host };

// `internal` is everything that is not reachable across the internet: private, link-local, reserved and so on.
AddressKind classify_address(const std::string& address);

struct Destination {
  std::string host;  // in lower case, without brackets or a final dot
  uint16_t port = 0;
  bool operator==(const Destination&) const = default;
  std::string text() const;
  bool is_loopback() const;
};

// Reads "host", "host:port" or "[v6]:port". The port is 0 where none is given.
Destination parse_destination(std::string_view text);
// The same, where the host may start with "*.".
Destination parse_allowed_host(std::string_view text);

struct NetworkPolicy {
  NetworkMode mode = NetworkMode::closed;
  std::vector<Destination> allow;
  // Open too, but only at public addresses: hosts whose names an agent chose.
  std::vector<Destination> familiar;
  bool operator==(const NetworkPolicy&) const = default;

  // Asked before the name is resolved, since a look-up alone can carry data out.
  bool may_look_up(const Destination& destination) const;
  // Asked for each address that the name resolved to.
  bool may_dial(const Destination& destination, AddressKind address) const;
  // The host's loopback ports that appear on the same port inside the sandbox.
  std::vector<uint16_t> forwarded_ports() const;
  // Keeps only what `other` opens too.
  void narrow_to(const NetworkPolicy& other);
};

}  // namespace karsa
