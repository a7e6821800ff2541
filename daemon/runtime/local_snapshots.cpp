#include "runtime/local_snapshots.hpp"

#include <future>

#include "runtime/jobs.hpp"
#include "runtime/launch_spec.hpp"

namespace karsa {
namespace {

constexpr Duration kPatience = std::chrono::minutes(10);
constexpr Duration kTimeToDie{50};
constexpr Duration kTimeToFinish = std::chrono::seconds(2);

std::string queue_of(const SnapshotPlace& place) { return place.project.str() + place.workspace.str(); }

void require_place(const Context& context, const SnapshotPlace& place) {
  context.store.read_here([&](Transaction& tx) {
    if (!find_document(tx.db, place.workspace ? place.workspace.str() : place.project.str()))
      fail(Reason::not_found, "its {} was removed, and its snapshots with it",
           place.workspace ? "workspace" : "project");
  });
}

}  // namespace

json::value LocalSnapshots::ask(const SnapshotPlace& place, json::object request) {
  const auto task =
      std::make_shared<std::packaged_task<json::value()>>([&] { return exchange(place, std::move(request)); });
  auto reply = task->get_future();
  // By way of the loop, so that it comes after the last snapshot of a run whose end is committed.
  context_.loop.post([this, task, queue = queue_of(place)] { queue_.run([task] { (*task)(); }, queue); });
  return reply.get();
}

void LocalSnapshots::open(const SnapshotPlace& place, const RunId& run, Then then) {
  enqueue(place, {{"do", "open"}, {"run", run.str()}}, {}, std::move(then));
}

void LocalSnapshots::close(const SnapshotPlace& place, const RunId& run, RunEnding ending, Then then) {
  enqueue(place, {{"do", "close"}, {"run", run.str()}, {"idle", ending == RunEnding::idle}},
          ending == RunEnding::killed ? kTimeToDie : Duration(), std::move(then));
}

void LocalSnapshots::finish(std::function<void()> then) {
  if (pending_ == 0) return then();
  when_finished_ = std::move(then);
  finish_deadline_ = context_.loop.after(kTimeToFinish, when_finished_);
}

void LocalSnapshots::enqueue(const SnapshotPlace& place, json::object request, Duration delay, Then then) {
  ++pending_;
  queue_.run(
      [this, place, request = std::move(request), delay, then = std::move(then)]() mutable {
        std::this_thread::sleep_for(delay);
        json::value reply;
        std::string failure;
        try {
          reply = exchange(place, request);
        } catch (const std::exception& error) {
          failure = error.what();
        }
        {
          const std::lock_guard lock(mutex_);
          const RunId run(JsonView::member(request, "run").text());
          if (open_.erase(run) == 0) open_.emplace(run, place);
        }
        // `then` is moved along, because only the loop's thread may destroy it.
        context_.loop.post([this, then = std::exchange(then, nullptr), reply = std::move(reply), failure] {
          then(reply, failure);
          if (--pending_ == 0 && when_finished_) when_finished_();
        });
      },
      queue_of(place));
}

json::array LocalSnapshots::open_runs(const SnapshotPlace& place) {
  const std::lock_guard lock(mutex_);
  json::array runs;
  for (const auto& [run, where] : open_) {
    if (where == place) runs.emplace_back(run.str());
  }
  return runs;
}

json::value LocalSnapshots::exchange(const SnapshotPlace& place, json::object request) {
  require_place(context_, place);
  request["running"] = open_runs(place);
  const bool writes = JsonView::member(request, "write").is_true();
  const auto ask_warm = [&] {
    const auto start = [&] { return start_worker(place, helper::Access::read_only); };
    return pool_.ask({place.project, place.workspace, place.project_folder.path}, start, request, kPatience);
  };
  auto reply = writes ? ask_worker(start_worker(place, helper::Access::writable), request, kPatience) : ask_warm();
  if (JsonView(reply)["retired"].is_true()) reply = ask_warm();
  if (!reply.is_object() || JsonView(reply)["retired"].is_true())
    fail(writes ? Reason::uncertain : Reason::unavailable,
         "the process that keeps the snapshots ended or hung before it answered");
  if (const auto error = JsonView(reply)["error"])
    throw Error(enum_named<Reason>(error["reason"].text()).value_or(Reason::unavailable), error["message"].string());
  return reply;
}

Sandbox LocalSnapshots::start_worker(const SnapshotPlace& place, helper::Access access) const {
  auto folder = place.workspace ? mount_of_state(context_.folders.workspace(place.project, place.workspace),
                                                 "/workspace/" + place.workspace.str(), access)
                                : mount_of(place.project_folder);
  folder.access = access;
  const auto store = context_.folders.snapshots(place.project, place.workspace);
  fs::create_directories(store);
  return context_.launcher.launch(
      launch_for(context_, Job{.command = {"karsa-worker", "snapshots", folder.target, "/job"},
                               .folders = {folder, mount_of_state(store, "/job", helper::Access::writable)}}));
}

}  // namespace karsa
