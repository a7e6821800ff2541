// JSON-RPC 2.0 over the gate. `jsonrpc` and `id` may be left out, and a reply always comes.
#pragma once

#include "api/gate.hpp"
#include "base/allowance.hpp"

namespace karsa {

// `common` says who calls and where. `done` gets the reply's text, on any thread.
void serve_rpc(Gate& gate, Request common, std::string_view body, Charge& charge,
               std::function<void(std::string)> done);

json::object to_json(const Error& error);

}  // namespace karsa
