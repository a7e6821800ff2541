// The model proxy of one sandbox: it vets a request, adds the real key, and streams the reply back while counting it.
#pragma once

#include "net/provider_link.hpp"
#include "net/visit.hpp"

namespace karsa {

class ModelProxy {
 public:
  ModelProxy(Dialer& dialer, TrustStore& trust) : dialer_(dialer), trust_(trust) {}

  // For a request whose head has been read. `target` is what follows the base URL.
  // Returns whether the connection can take another.
  Task<bool> serve(Connection& client, Visit& visit, std::string target);

 private:
  struct Exchange;
  Task<> send(Exchange& exchange, std::string request);
  static Task<> pass_refusal(Exchange& exchange);
  static Task<> pass_reply(Exchange& exchange);

  Dialer& dialer_;
  TrustStore& trust_;
  Allowance allowance_;
  // A sandbox's route never changes, so its next request, or next turn, saves the handshake.
  std::unique_ptr<ProviderLink> idle_link_;
  std::chrono::steady_clock::time_point idle_since_;
};

}  // namespace karsa
