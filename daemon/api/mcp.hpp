// The Model Context Protocol over the gate, without sessions. A few everyday ops are listed as tools; two more tools
// find and call the rest.
#pragma once

#include "api/gate.hpp"

namespace karsa {

// `done` gets the reply, on any thread: empty for a notification.
void serve_mcp(Gate& gate, Request common, std::string_view body, std::function<void(std::string)> done);

}  // namespace karsa
