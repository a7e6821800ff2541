// Karsa's socket on another machine, through the person's own ssh and its config. One connection serves every
// command, and closes ten minutes after the last.
#pragma once

#include <vector>

#include "base/layout.hpp"

namespace karsa::cli {

class Tunnel {
 public:
  Tunnel(std::string host, fs::path remote_socket);

  Fd connect() const;
  // For commands that work on the server's own files. Returns the exit code.
  int run_karsa(const std::vector<std::string>& arguments) const;
  // For a connection that ended without an answer. Throws the cause, if the tunnel is at fault.
  void explain_silence() const;

 private:
  std::vector<std::string> ssh(std::vector<std::string> options) const;
  void open() const;

  std::string host_;
  fs::path remote_socket_;
  std::string stem_;  // of its files: the forwarded socket, ssh's control socket and ssh's log
};

}  // namespace karsa::cli
