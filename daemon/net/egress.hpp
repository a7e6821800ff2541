// A sandbox's way out: an HTTP proxy with CONNECT, a SOCKS5 proxy and forwarded ports, all under its policy.
#pragma once

#include "net/connection.hpp"
#include "net/dialer.hpp"
#include "net/visit.hpp"

namespace karsa {

inline constexpr char kSocksVersion = 5;

class Egress {
 public:
  Egress(Dialer& dialer, std::shared_ptr<Connection> client, std::shared_ptr<Visit> visit)
      : dialer_(dialer), client_(std::move(client)), visit_(std::move(visit)) {}

  // Each uses up the connection. The first is for a request whose head has been read.
  Task<> serve_http();
  Task<> serve_socks();
  Task<> serve_port(uint16_t port);

 private:
  Task<Destination> read_socks_request();
  Task<> connect(Destination destination);
  Task<> relay(std::string first_bytes);

  Dialer& dialer_;
  std::shared_ptr<Connection> client_;
  std::shared_ptr<Visit> visit_;
  std::shared_ptr<Socket> server_;
  Watch server_tie_;
};

}  // namespace karsa
