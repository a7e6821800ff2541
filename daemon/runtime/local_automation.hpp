// What fns and project SQL ask of the machine that Karsa runs on.
#pragma once

#include <condition_variable>
#include <set>

#include "features/services.hpp"
#include "runtime/sql_workers.hpp"

namespace karsa {

class LocalAutomation : public Automation {
 public:
  explicit LocalAutomation(const Context& context) : context_(context), sql_(context) {}

  std::string compile(const std::string& source) override;
  void await_end(const RunId& run) override;
  json::value run_sql(const ProjectId& project, const json::object& request) override {
    return sql_.run(project, request);
  }

  // On the loop's thread.
  void handle(const Event& event);

 private:
  const Context& context_;
  SqlWorkers sql_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::set<RunId> awaited_;
};

}  // namespace karsa
