#include "runtime/sql_workers.hpp"

#include "runtime/jobs.hpp"
#include "runtime/launch_spec.hpp"

namespace karsa {
namespace {

// The worker keeps its own, shorter limit. This is for one that has hung.
constexpr Duration kPatience = std::chrono::seconds(30);
constexpr Duration kSnapshotPatience = std::chrono::minutes(30);

}  // namespace

json::value SqlWorkers::run(const ProjectId& project, const json::object& request) {
  const auto start = [&] {
    const auto folder = context_.folders.sql(project);
    fs::create_directories(folder);
    return context_.launcher.launch(
        launch_for(context_, Job{.command = {"karsa-worker", "sql", "/job"},
                                 .folders = {mount_of_state(folder, "/job", helper::Access::writable)}}));
  };
  auto reply = pool_.ask({project}, start, request, request.contains("snapshot") ? kSnapshotPatience : kPatience);
  if (reply.is_null())
    fail(JsonView::member(request, "write").is_true() ? Reason::uncertain : Reason::unavailable,
         "the process that runs the project's SQL ended or hung before it answered");
  return reply;
}

}  // namespace karsa
