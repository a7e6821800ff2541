// Sandboxed karsa-workers that answer a line of JSON with a line of JSON, one request at a time, and stay for the
// next.
#pragma once

#include <list>

#include "runtime/context.hpp"

namespace karsa {

class WorkerPool {
 public:
  // What a worker serves.
  struct Key {
    ProjectId project;
    WorkspaceId workspace;
    std::string folder;
    bool operator==(const Key&) const = default;
  };

  explicit WorkerPool(const Context& context) : context_(context) {}

  // Blocks. `start` is called if no worker is idle. Null if the worker ended or hung before it answered.
  json::value ask(const Key& key, const std::function<Sandbox()>& start, const json::object& request,
                  Duration patience);
  // Drops the workers of what was deleted.
  void handle(const Event& event);

 private:
  struct Worker {
    Key key;
    Sandbox sandbox;
  };

  std::optional<Worker> take(const Key& key);
  void park(Worker worker);

  const Context& context_;
  std::mutex mutex_;
  std::list<Worker> idle_;  // oldest first
  Watch idle_timer_;
};

// One request, as `WorkerPool::ask` makes it.
json::value ask_worker(const Sandbox& sandbox, const json::object& request, Duration patience);

}  // namespace karsa
