// GET <base>/events: a project's events as server-sent events, from a cursor.
#pragma once

#include <list>

#include "api/caller.hpp"
#include "net/connection.hpp"
#include "store/store.hpp"

namespace karsa {

class EventStreams {
 public:
  explicit EventStreams(Store& store) : store_(store) {}

  void publish(const Event& event);
  // Runs until the client leaves. With a chat, only events that name that chat are sent.
  Task<> serve(Connection& connection, Caller reader, ProjectId project, Cursor after, ChatId chat);

 private:
  struct Follower {
    Socket& socket;
    Caller reader;
    ProjectId project;
    ChatId chat;
    Cursor queued_up_to;
    std::string queue;
    // Live events pass it by, and it reads them from the log: a slow reader costs no memory and loses nothing stored.
    bool behind = true;
    bool waiting = false;

    bool wants(const Event& event) const;
  };
  void catch_up(Follower& follower);

  Store& store_;
  std::list<Follower> followers_;
};

}  // namespace karsa
