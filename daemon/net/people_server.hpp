// karsa.sock. Anyone may open it; a person is known by the socket's peer uid, and a guest by its bearer token.
#pragma once

#include "net/api_routes.hpp"

namespace karsa {

class PeopleServer {
 public:
  PeopleServer(AsioLoop& loop, Store& store, ApiRoutes& routes, Fd listener);
  // Later connections wait in the socket's queue, for the next daemon. Calls back once those that were accepted
  // have had their answer, or after a few seconds.
  void close(std::function<void()> then);

 private:
  void accept(Socket socket);
  Task<> serve(std::shared_ptr<Connection> connection, uid_t uid, Watch owed);

  Caller admit_guest(std::string_view authorization, uid_t uid);

  AsioLoop& loop_;
  Store& store_;
  ApiRoutes& routes_;
  std::map<uid_t, size_t> connections_;
  Watch accepting_;
  // Held by this, and by each connection that is owed an answer. Its deleter runs `when_answered_`.
  std::shared_ptr<std::function<void()>> when_answered_;
  Watch closing_deadline_;
};

}  // namespace karsa
