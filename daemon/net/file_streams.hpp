// PUT <base>/files and GET <base>/files/ID. The bytes pass in pieces, and the disk is never waited for on the loop.
#pragma once

#include "api/gate.hpp"
#include "net/connection.hpp"

namespace karsa {

class FileStreams {
 public:
  FileStreams(Gate& gate, fs::path folder) : gate_(gate), folder_(std::move(folder)) {}

  Task<> put(Connection& connection, Request request, std::string name);
  Task<> get(Connection& connection, Request request, std::string id);

 private:
  Task<> on_disk(AsioLoop& loop, std::function<void()> work);

  Gate& gate_;
  fs::path folder_;
  Workers disk_{4};
};

// Throws the call's Error.
Task<json::value> call_gate(AsioLoop& loop, Gate& gate, Request request);

}  // namespace karsa
