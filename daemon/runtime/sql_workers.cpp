#include "runtime/sql_workers.hpp"

#include <poll.h>

#include "runtime/jobs.hpp"
#include "runtime/launch_spec.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxIdle = 8;
constexpr size_t kMaxReplyBytes = size_t{64} << 20U;
// The worker keeps its own, shorter limit. This is for one that has hung.
constexpr int kPatienceMs = 30'000;
constexpr int kSnapshotPatienceMs = 1'800'000;

std::string exchange(const Sandbox& sandbox, const json::object& request) {
  write_all(sandbox.input.get(), json::serialize(request) + "\n", "hand over the SQL");
  std::string reply;
  std::array<char, 65536> chunk;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it
  while (!reply.ends_with('\n') && reply.size() < kMaxReplyBytes) {
    pollfd answered{sandbox.output.get(), POLLIN, 0};
    if (retry_interrupted([&] {
          return ::poll(&answered, 1, request.contains("snapshot") ? kSnapshotPatienceMs : kPatienceMs);
        }) <= 0)
      break;
    const auto size = ::read(sandbox.output.get(), chunk.data(), chunk.size());
    if (size <= 0) break;
    reply.append(chunk.data(), static_cast<size_t>(size));
  }
  return reply;
}

bool has_ended(const Sandbox& sandbox) {
  pollfd ended{sandbox.control.get(), POLLIN, 0};
  return ::poll(&ended, 1, 0) != 0;
}

}  // namespace

json::value SqlWorkers::run(const ProjectId& project, const json::object& request) {
  auto worker = take(project);
  auto reply = parse_json_or_null(exchange(worker.sandbox, request));
  if (!reply.is_object())
    fail(JsonView::member(request, "write").is_true() ? Reason::uncertain : Reason::unavailable,
         "the process that runs the project's SQL ended or hung before it answered");
  park(std::move(worker));
  return reply;
}

SqlWorkers::Worker SqlWorkers::take(const ProjectId& project) {
  {
    const std::lock_guard lock(mutex_);
    idle_.remove_if([](const Worker& worker) { return has_ended(worker.sandbox); });
    if (const auto found = std::ranges::find(idle_, project, &Worker::project); found != idle_.end()) {
      auto worker = std::move(*found);
      idle_.erase(found);
      return worker;
    }
  }
  const auto folder = context_.folders.sql(project);
  fs::create_directories(folder);
  return {project, context_.launcher.launch(launch_for(
                       context_, Job{.command = {"karsa-worker", "sql", "/job"},
                                     .folders = {mount_of_state(folder, "/job", helper::Access::writable)}}))};
}

void SqlWorkers::park(Worker worker) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(worker));
  if (idle_.size() > kMaxIdle) idle_.pop_front();
  context_.loop.post([this] {
    idle_timer_ = context_.loop.after(context_.settings.idle_time, [this] {
      const std::lock_guard held(mutex_);
      idle_.clear();
    });
  });
}

void SqlWorkers::handle(const Event& event) {
  if (event.type != "karsa/project/deleted") return;
  const std::lock_guard lock(mutex_);
  idle_.remove_if([&](const Worker& worker) { return worker.project == event.project; });
}

}  // namespace karsa
