// karsa.sock. Anyone may open it; a person is known by the socket's peer uid.
#pragma once

#include "net/api_routes.hpp"

namespace karsa {

class PeopleServer {
 public:
  PeopleServer(AsioLoop& loop, ApiRoutes& routes, Fd listener);
  // Connections that come after this wait in the socket's queue, for the next daemon.
  void stop_accepting() { accepting_ = nullptr; }

 private:
  void accept(Socket socket);
  Task<> serve(std::shared_ptr<Connection> connection, uid_t uid);

  AsioLoop& loop_;
  ApiRoutes& routes_;
  std::map<uid_t, size_t> connections_;
  Watch accepting_;
};

}  // namespace karsa
