#include "runtime/jobs.hpp"

#include <future>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "runtime/launch_spec.hpp"
#include "runtime/process.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxOutputBytes = size_t{16} << 20U;
constexpr size_t kQuotedErrorBytes = 1500;
constexpr auto kLookAtRunEvery = std::chrono::seconds(1);

// Lives on the loop's thread, and keeps itself alive until the job ends.
class RunningJob : public TrafficObserver, public std::enable_shared_from_this<RunningJob> {
 public:
  RunningJob(Job job, Sandbox sandbox) : job_(std::move(job)), sandbox_(std::move(sandbox)) {}
  std::future<JobEnd> outcome() { return promise_.get_future(); }

  void start(const Context& context) {
    door_ = context.gateway.open(sandbox_);
    door_->admit({.network = job_.network, .observer = this});
    const auto keep = [this](std::string& kept) {
      return [this, &kept](std::string_view chunk) { add_to(kept, chunk); };
    };
    const auto exited = [this](ExitStatus status) {
      end_.code = status.code;
      shared_from_this()->finish(status.succeeded() ? "" : "it " + status.text());
    };
    process_ = Process::watch(context.loop, std::move(sandbox_), {keep(end_.output), keep(end_.errors), exited});
    process_->close_input();
    deadline_ = context.loop.after(job_.time_limit, [self = shared_from_this()] {
      self->finish("it took over " + roughly(self->job_.time_limit));
    });
  }

  void blocked(const Block& block) override { add_to(end_.errors, block.reason + "\n"); }
  void downloaded(size_t bytes) override {
    downloaded_ += bytes;
    if (job_.on_download) job_.on_download(downloaded_);
  }

  void finish(std::string failure) {
    if (!door_) return;
    process_->kill();
    door_ = nullptr;
    deadline_ = nullptr;
    end_.failure = std::move(failure);
    promise_.set_value(std::move(end_));
  }

 private:
  void add_to(std::string& kept, std::string_view chunk) const {
    if (kept.size() < kMaxOutputBytes) kept += chunk;
    if (job_.kept_end_bytes != 0 && kept.size() > 4 * job_.kept_end_bytes)
      kept.erase(0, kept.size() - (2 * job_.kept_end_bytes));
  }

  Job job_;
  Sandbox sandbox_;
  JobEnd end_;
  size_t downloaded_ = 0;
  std::promise<JobEnd> promise_;
  std::unique_ptr<Door> door_;
  std::shared_ptr<Process> process_;
  Watch deadline_;
};

bool has_ended(const Context& context, const RunId& id) {
  std::optional<Document> run;
  context.store.read_here([&](Transaction& tx) { run = find_document(tx.db, id.str()); });
  return !run || !is_running(*run);
}

}  // namespace

helper::Launch launch_for(const Context& context, const Job& job) {
  // Each instance on a host has a service user of its own.
  const auto user = fmt::format("{}{}", helper::kJobUserPrefix, sha256(context.folders.tools().string()).substr(0, 8));
  helper::Launch launch{
      user, job.directory, {}, {}, job.folders, job.network.forwarded_ports(), with_defaults(job.limits)};
  const auto path = add_toolchains(job.toolchains, launch);
  std::ranges::move(common_environment(user, "/tmp", path), std::back_inserter(launch.environment));
  if (job.as_agent != nullptr) launch = launch_for(context, *job.as_agent);
  launch.command = job.command;
  launch.environment.insert(launch.environment.end(), job.environment.begin(), job.environment.end());
  return launch;
}

JobEnd try_job(const Context& context, const Job& job) {
  auto running = std::make_shared<RunningJob>(job, context.launcher.launch(launch_for(context, job)));
  auto outcome = running->outcome();
  const std::weak_ptr<RunningJob> watched = running;
  context.loop.post([&context, running = std::move(running)] { running->start(context); });
  while (job.for_run && outcome.wait_for(kLookAtRunEvery) == std::future_status::timeout) {
    if (!has_ended(context, job.for_run)) continue;
    context.loop.post([watched] {
      if (const auto unwanted = watched.lock()) unwanted->finish("the run that asked for it has ended");
    });
  }
  return outcome.get();
}

std::string run_job(const Context& context, const Job& job) {
  const auto end = try_job(context, job);
  if (end.failure.empty()) return to_utf8(end.output);
  if (job.judges_input && end.failure == "it " + ExitStatus{.code = 1}.text())
    fail(Reason::invalid, "{}", first_bytes(trim(to_utf8(end.errors)), kQuotedErrorBytes));
  fail(Reason::unavailable, "could not {}: {}. {}", job.purpose, end.failure,
       last_bytes(trim(to_utf8(end.errors)), kQuotedErrorBytes));
}

void remove_untrusted(const Context& context, const fs::path& folder) {
  if (!fs::exists(folder)) return;
  run_job(context, {.purpose = "empty " + folder.string(),
                    .command = {"karsa-worker", "empty", "/job"},
                    .folders = {mount_of_state(folder, "/job", helper::Access::writable)},
                    .time_limit = std::chrono::minutes(30)});
  fs::remove(folder);
}

}  // namespace karsa
