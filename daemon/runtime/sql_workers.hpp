// The sandboxed processes that run projects' SQL. Each serves one project.
#pragma once

#include "runtime/worker_pool.hpp"

namespace karsa {

class SqlWorkers {
 public:
  explicit SqlWorkers(const Context& context) : context_(context), pool_(context) {}

  // Blocks.
  json::value run(const ProjectId& project, const json::object& request);
  void handle(const Event& event) { pool_.handle(event); }

 private:
  const Context& context_;
  WorkerPool pool_;
};

}  // namespace karsa
