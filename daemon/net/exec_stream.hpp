// POST <base>/exec: after a 101 reply, the streams of a command in a sandbox, as frames.
#pragma once

#include "net/connection.hpp"
#include "runtime/runner.hpp"

namespace karsa {

Task<> serve_exec_stream(std::shared_ptr<Connection> connection, Runner& runner, Document run,
                         std::vector<std::string> command);

}  // namespace karsa
