// Outgoing TCP connections. A name is resolved once, and it is the address dialled that is judged.
#pragma once

#include "base/network_policy.hpp"
#include "base/workers.hpp"
#include "net/asio.hpp"

namespace karsa {

struct Dialled {
  Socket socket;
  AddressKind kind;
};

class Dialer {
 public:
  explicit Dialer(AsioLoop& loop) : loop_(loop) {}

  // Slow look-ups hold up only others with the same `for_whom`.
  // Throws an Error: `forbidden` if no address was permitted, else `unavailable`.
  Task<Dialled> dial(Destination destination, std::string for_whom, std::function<bool(AddressKind)> permitted);

 private:
  AsioLoop& loop_;
  Workers resolvers_{64, 4};
};

}  // namespace karsa
