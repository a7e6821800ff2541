// The API over HTTP, the same on the Unix socket and inside a sandbox: <base>/rpc, <base>/events, <base>/exec.
#pragma once

#include "api/gate.hpp"
#include "net/event_streams.hpp"

namespace karsa {

class Runner;

class ApiRoutes {
 public:
  ApiRoutes(Gate& gate, Store& store, EventStreams& events, Runner& runner)
      : gate_(gate), store_(store), events_(events), runner_(runner) {}

  // Serves a request whose head has been read. `target` is what follows the API's own prefix.
  // Returns whether the connection can take another.
  Task<bool> serve(std::shared_ptr<Connection> connection, Caller caller, std::string target);

 private:
  Task<> serve_rpc(Connection& connection, Request request, Charge& charge);
  Task<> serve_events(Connection& connection, Request request, std::string query);
  Task<> serve_exec(std::shared_ptr<Connection> connection, Request request);

  Gate& gate_;
  Store& store_;
  EventStreams& events_;
  Runner& runner_;
  std::map<UserId, Allowance> allowances_;
};

}  // namespace karsa
