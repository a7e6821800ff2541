// JSON-RPC 2.0 over the gate. `jsonrpc` and `id` may be left out, and a reply always comes.
#pragma once

#include "api/gate.hpp"
#include "base/allowance.hpp"

namespace karsa {

// JSON-RPC's own codes. Karsa's errors are told apart by their reason.
enum Code : int16_t {
  kParseError = -32700,
  kBadRequest = -32600,
  kNoMethod = -32601,
  kBadParams = -32602,
  kInternal = -32603,
  kRefused = -32000
};

// `common` says who calls and where. `done` gets the reply's text, on any thread.
void serve_rpc(Gate& gate, Request common, std::string_view body, Charge& charge,
               std::function<void(std::string)> done);

json::object to_json(const Error& error);

}  // namespace karsa
