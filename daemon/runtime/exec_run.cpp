#include "runtime/exec_run.hpp"

#include <fmt/format.h>

#include "features/apps/logins.hpp"
#include "runtime/launch_spec.hpp"

namespace karsa {

ExecRun::ExecRun(const Context& context, Tools& tools, LocalSnapshots& snapshots, const Document& run,
                 Callbacks callbacks)
    : context_(context),
      tools_(tools),
      run_(run.id),
      recorder_(context, run_),
      snapshots_(snapshots, run_, recorder_),
      callbacks_(std::move(callbacks)),
      placement_(standing_of(run)) {}

void ExecRun::start(Workers& launching, std::vector<std::string> command) {
  recorder_.add_entry(EntryKind::tool, fmt::format("exec: {}", fmt::join(command, " ")));
  try {
    recorder_.log_start(placement_);
    context_.store.read_here([&](Transaction& tx) {
      if (command.front() == kLoginCommand) {
        placement_.is_marked |= command.back() == kMarkedHome;
        login_ = plan_login(tx.db, context_.catalog, placement_);
      }
      placement_ = login_ ? login_->placement : plan_placement(tx.db, placement_);
    });
  } catch (const std::exception& error) {
    return abort(RunStatus::failed, error.what());
  }
  snapshots_.take_first(placement_, shared_from_this());
  snapshots_.after_first([this, &launching, command = std::move(command)] { launch(launching, command); });
}

void ExecRun::launch(Workers& launching, std::vector<std::string> command) {
  if (finished_) return;
  has_launched_ = true;
  launching.run([self = shared_from_this(), placement = placement_, command = std::move(command)]() mutable {
    auto& loop = self->context_.loop;
    try {
      auto launch = launch_for(self->context_, placement);
      launch.command = std::move(command);
      if (const auto& login = self->login_) {
        launch.command = {"bash", "-c", (*login->manifest)["login"]["command"].string()};
        auto program = self->tools_.mount(*login, launch);
        launch.environment.insert(launch.environment.end(), {"KARSA_CLI=" + program, "NO_COLOR=1"});
      }
      auto sandbox = std::make_shared<Sandbox>(start_sandbox(self->context_, placement, launch));
      loop.post([self = std::move(self), sandbox] { self->begin(std::move(*sandbox)); });
    } catch (const std::exception& error) {
      loop.post([self = std::move(self), cause = std::string(error.what())] { self->abort(RunStatus::failed, cause); });
    }
  });
}

void ExecRun::begin(Sandbox sandbox) try {
  if (finished_) return;
  sandbox_ = std::move(sandbox);
  door_ = context_.gateway.open(sandbox_);
  door_->admit({Caller{.user = placement_.agent, .run = run_, .project = placement_.project},
                placement_.reach.network,
                {},
                this});
  exit_watch_ = watch_end(context_.loop, sandbox_, [this](ExitStatus status) {
    if (login_ && status.succeeded())
      recorder_.flush([login = *login_](Transaction& tx) { record_login(tx, login.placement, login.config.base_url); });
    finish({status.succeeded() ? RunStatus::completed : RunStatus::failed, "the command " + status.text()},
           status.limit ? std::nullopt : std::optional(status.shell_code()));
  });
  callbacks_.started(std::move(sandbox_.input), std::move(sandbox_.output), std::move(sandbox_.errors));
} catch (const std::exception& error) {
  abort(RunStatus::failed, error.what());
}

void ExecRun::change_policy(const NetworkPolicy& network) {
  if (login_) return;  // its hosts are the manifest's
  placement_.reach.network = network;
  if (door_) door_->change_policy(network);
}

void ExecRun::finish(const Outcome& outcome, std::optional<int> code) {
  if (std::exchange(finished_, true)) return;
  exit_watch_ = nullptr;
  door_ = nullptr;
  sandbox_ = {};
  const auto ending = code ? RunEnding::exited : has_launched_ ? RunEnding::killed : RunEnding::idle;
  auto tell = [self = shared_from_this(), code, reason = outcome.text] {
    std::exchange(self->callbacks_, {}).ended(code, reason);
  };
  if (outcome.status == RunStatus::interrupted) return snapshots_.finish(ending, outcome, tell);  // Karsa is stopping
  snapshots_.finish(ending, outcome, [this, tell = std::move(tell)] { once_stored(tell); });
}

// The caller's next command must find the run ended. Writes commit in order, so an empty one waits for the run's last.
void ExecRun::once_stored(std::function<void()> then) {
  context_.store.write([](Transaction&) {},
                       [&loop = context_.loop, then = std::move(then)](const std::exception_ptr&) mutable {
                         loop.post(std::exchange(then, nullptr));
                       });
}

}  // namespace karsa
