// The sandboxed processes that run projects' SQL. Each serves one project, one request at a time, and stays for
// the next.
#pragma once

#include <list>

#include "runtime/context.hpp"

namespace karsa {

class SqlWorkers {
 public:
  explicit SqlWorkers(const Context& context) : context_(context) {}

  // Blocks.
  json::value run(const ProjectId& project, const json::object& request);
  // On the loop's thread.
  void handle(const Event& event);

 private:
  struct Worker {
    ProjectId project;
    Sandbox sandbox;
  };

  Worker take(const ProjectId& project);
  void park(Worker worker);

  const Context& context_;
  std::mutex mutex_;
  std::list<Worker> idle_;  // oldest first
  Watch idle_timer_;
};

}  // namespace karsa
