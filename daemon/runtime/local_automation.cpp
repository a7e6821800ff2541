#include "runtime/local_automation.hpp"

#include "runtime/jobs.hpp"
#include "runtime/launch_spec.hpp"

namespace karsa {

std::string LocalAutomation::compile(const std::string& source) {
  const LaunchFolder folder(context_.folders.new_launch(), {{"source.ts", source}});
  return run_job(context_, {.purpose = "compile the fn",
                            .command = {"sh", "/karsa/share/fns/compile.sh"},
                            .folders = {mount_of_state(folder.path(), "/karsa/config", helper::Access::read_only)},
                            .time_limit = std::chrono::seconds(30),
                            .judges_input = true});
}

void LocalAutomation::await_end(const RunId& run) {
  std::unique_lock lock(mutex_);
  bool is_over = false;
  context_.store.read_here([&](Transaction& tx) { is_over = !is_running(get_document(tx.db, run.str())); });
  if (is_over) return;
  awaited_.insert(run);
  ended_.wait(lock, [&] { return !awaited_.contains(run); });
}

void LocalAutomation::handle(const Event& event) {
  sql_.handle(event);
  if (event.type != "karsa/run/finished") return;
  const std::lock_guard lock(mutex_);
  if (awaited_.erase(RunId(JsonView(event.payload)["run_id"].text())) > 0) ended_.notify_all();
}

}  // namespace karsa
