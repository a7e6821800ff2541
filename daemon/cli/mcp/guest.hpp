// One guest: a harness in a working folder, talking to one server. The MCP server and the hooks each make their own,
// and meet at the file that holds its token. It may be used from several threads.
#pragma once

#include "base/time.hpp"
#include "cli/client.hpp"

namespace karsa::cli {

struct Cancelled {};

struct CallLimits {
  // How long to keep trying while the daemon is away.
  Duration patience{};
  // Once this is readable, the call closes its connection and throws Cancelled.
  int cancellation = -1;
};

class Guest {
 public:
  // An empty `folder` stands for the one that the harness was started in.
  Guest(Endpoint endpoint, std::string_view host, std::string_view client, const fs::path& folder);

  bool has_identity() const { return endpoint_.is_sandbox() || !token().empty(); }
  bool is_remote() const { return endpoint_.tunnel.has_value(); }
  const fs::path& folder() const { return folder_; }
  // A file of this guest's own, which need not exist.
  fs::path file(std::string_view ending) const { return stem_.string() + std::string(ending); }

  json::value call(std::string_view method, json::object params, CallLimits limits) const;
  // Keeps the token that a first join gives, and leaves it out of the result.
  json::value join(json::object params, CallLimits limits) const;

 private:
  std::string token() const;
  json::value call_as(std::string token, std::string_view method, json::object params, CallLimits limits) const;

  Endpoint endpoint_;
  fs::path folder_;
  fs::path stem_;
};

}  // namespace karsa::cli
