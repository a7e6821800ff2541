// The API over HTTP, the same on the Unix socket and inside a sandbox: rpc, mcp, events, exec and files, below a base.
#pragma once

#include "api/gate.hpp"
#include "net/event_streams.hpp"
#include "net/file_streams.hpp"

namespace karsa {

class Runner;

class ApiRoutes {
 public:
  ApiRoutes(Gate& gate, Store& store, EventStreams& events, Runner& runner, fs::path files)
      : gate_(gate), store_(store), events_(events), runner_(runner), files_(gate, std::move(files)) {}

  // Serves a request whose head has been read. `target` is what follows the API's own prefix.
  // Returns whether the connection can take another.
  Task<bool> serve(std::shared_ptr<Connection> connection, Caller caller, std::string target);

 private:
  Task<> serve_rpc(Connection& connection, Request request, Charge& charge);
  Task<> serve_mcp(Connection& connection, Request request);
  Task<> serve_stream(std::shared_ptr<Connection> connection, Request request, std::string route, std::string query);
  Task<> serve_events(Connection& connection, Request request, std::string query);
  Task<> serve_exec(std::shared_ptr<Connection> connection, Request request);

  Gate& gate_;
  Store& store_;
  EventStreams& events_;
  Runner& runner_;
  FileStreams files_;
  std::map<UserId, Allowance> allowances_;
};

}  // namespace karsa
