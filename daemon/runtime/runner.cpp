#include "runtime/runner.hpp"

#include "base/text.hpp"
#include "features/approvals/access.hpp"
#include "features/apps/logins.hpp"
#include "features/runs/queue.hpp"
#include "runtime/launch_spec.hpp"

namespace karsa {

namespace {

constexpr size_t kMaxWarmFns = 16;

}  // namespace

void Runner::follow_runs(const Event& event) {
  const JsonView payload(event.payload);
  if (event.type == "karsa/run/created" && payload["frontmatter"]["trigger"] != name_of(Trigger::exec)) {
    start_run(document_from_json(event.project, "run", payload));
  } else if (event.type == "karsa/run/updated") {
    run_changed(document_from_json(event.project, "run", payload));
  } else if (event.type == "karsa/message/created" && payload["frontmatter"]["to"]) {
    for (const auto& [id, run] : active_) {
      if (payload["frontmatter"]["chat_id"] == run->placement().thread) run->steer();
    }
  } else if (event.type == kReservationEnded) {
    for (const auto& [id, run] : active_) run->budget_freed();
  }
}

void Runner::follow_rights(const Event& event) {
  const JsonView payload(event.payload);
  const auto& type = event.type;
  const auto in_project = [&](const Placement& held) { return held.project == event.project; };
  if (is_one_of(type, {"karsa/user/updated", "karsa/user/deleted"})) {
    if (payload["frontmatter"]["_state"])
      warm_.kill_if([&](const Placement& held) { return payload["id"] == held.agent.str(); });
    // A person's record has their personal folders.
    apply_rights([&](const Placement& held) { return in_project(held) || !held.reach.personal_folders.empty(); });
  } else if (is_one_of(type, {"karsa/project/updated", "karsa/member/added", "karsa/service/updated", kLoansEnded}) ||
             (type == "karsa/approval/updated" && payload["frontmatter"]["kind"] == "access")) {
    apply_rights(in_project);
  } else if (is_one_of(type, {"karsa/project/paused", "karsa/project/deleted"})) {
    for (auto* pool : {&warm_, &warm_fns_}) pool->kill_if(in_project);
  } else if (is_one_of(type, {"karsa/chat/deleted", "karsa/fn/updated", "karsa/fn/deleted"})) {
    for (auto* pool : {&warm_, &warm_fns_})
      pool->kill_if([&](const Placement& held) { return payload["id"] == held.thread; });
  } else if (type == "karsa/workspace/deleted") {
    warm_.kill_if([&](const Placement& held) { return held.workspace && payload["id"] == held.workspace->id.str(); });
  }
}

// A secret is in no project, so its event concerns every run. A pick shows as a change of its app.
void Runner::follow_secrets(const Event& event) {
  if (!std::ranges::any_of(std::array{"karsa/secret/created", "karsa/app/", "karsa/connection/", "karsa/ingress/"},
                           [&](std::string_view start) { return event.type.starts_with(start); }))
    return;
  for (const auto& [id, run] : active_) {
    if (!event.project || event.project == run->placement().project) run->secrets_changed();
  }
}

// Work that waits for a login goes on once its agent needs none.
void Runner::follow_logins(const Event& event) {
  if (!is_one_of(event.type, {"karsa/app/updated", "karsa/user/updated", "karsa/user/deleted"})) return;
  const auto unused = [&catalog = context_.catalog, project = event.project](Transaction& tx) {
    return unused_logins(tx.db, catalog, project);
  };
  bool has_any = false;
  context_.store.read_here([&](Transaction& tx) { has_any = !unused(tx).empty(); });
  if (!has_any) return;
  context_.store.write(
      [unused](Transaction& tx) {
        for (const auto& login : unused(tx)) forget_login(tx, login);
      },
      [](const std::exception_ptr& /*the next change tries again*/) {});
}

void Runner::handle(const Event& event) try {
  follow_runs(event);
  follow_rights(event);
  follow_secrets(event);
  follow_logins(event);
  snapshots_.handle(event);
} catch (const std::exception& error) {
  // The other events of the commit must still be handled.
  log(Severity::error, fmt::format("handling {} failed: {}", event.type, error.what()));
}

void Runner::start_run(const Document& run) {
  if (run["fn_id"]) {
    const auto call = std::make_shared<FnRun>(context_, fn_supply_, run);
    active_[RunId(run.id)] = call;
    call->start(run);
    return warm_fns_.keep_at_most(kMaxWarmFns);
  }
  const auto turn = std::make_shared<Turn>(context_, supply_, models_, snapshots_, run);
  active_[RunId(run.id)] = turn;
  turn->start();
  warm_.keep_at_most(
      context_.settings.max_live_harnesses -
      std::min<size_t>(context_.settings.max_live_harnesses, std::ranges::count_if(active_, [](const auto& one) {
                         return !one.second->placement().is_for_a_fn();
                       })));
  turn->steer();
}

std::shared_ptr<ActiveRun> Runner::exec(const Document& run, std::vector<std::string> command,
                                        ExecRun::Callbacks callbacks) {
  auto exec = std::make_shared<ExecRun>(context_, supply_.tools, snapshots_, run, std::move(callbacks));
  active_[RunId(run.id)] = exec;
  exec->start(launching_, std::move(command));
  return exec;
}

void Runner::run_changed(const Document& run) {
  if (is_running(run)) {
    const auto active = active_.find(RunId(run.id));
    if (active == active_.end() || active->second->placement().is_marked || !cause_of(run).outside ||
        !marked_.insert(active->first).second)
      return;
    // What cannot move to another sandbox stays, and its way out narrows.
    active->second->change_policy(network_under_mark(active->second->placement()));
    return active->second->marked();
  }
  marked_.erase(RunId(run.id));
  // Where the run ended by itself, there is nothing left to abort.
  if (const auto ended = active_.extract(RunId(run.id))) {
    ended.mapped()->abort(enum_named<RunStatus>(run["status"].text()).value(),
                          fmt::format("{}: {}", run["status"].text(), run["error"].text()));
  }
  if (drain_deadline_ && active_.empty()) end_all();
}

std::optional<Placement> Runner::current_placement(const Placement& held) {
  std::optional<Placement> allowed;
  context_.store.read_here([&](Transaction& tx) {
    if (find_document(tx.db, held.agent.str())) allowed = plan_placement(tx.db, held);
  });
  return allowed;
}

NetworkPolicy Runner::network_under_mark(Placement held) {
  held.is_marked = true;
  return current_placement(held).value_or(Placement{}).reach.network;
}

// Network rules change under a running sandbox. A folder cannot be taken out of one, so the sandbox goes.
void Runner::apply_rights(const std::function<bool(const Placement&)>& affected) {
  for (auto* pool : {&warm_, &warm_fns_})
    pool->kill_if([&](const Placement& held) { return affected(held) && current_placement(held) != held; });
  for (const auto& [id, run] : active_) {
    if (!affected(run->placement())) continue;
    auto allowed = current_placement(run->placement());
    if (allowed && marked_.contains(id)) allowed->reach.network = network_under_mark(*allowed);
    if (allowed && !holds_revoked_folder(run->placement(), *allowed)) {
      run->change_policy(allowed->reach.network);
    } else {
      // A task's next attempt gets the rights that are left.
      const bool is_task = run->placement().is_for_a_task();
      run->abort(is_task ? RunStatus::failed : RunStatus::cancelled,
                 fmt::format("a folder that it held was taken away.{}", is_task ? "" : " Send the message again."));
    }
  }
}

void Runner::shut_down(std::function<void()> then) {
  when_stopped_ = std::move(then);
  // By the time that this has committed, every turn that will start has been handed over.
  context_.store.write([](Transaction& tx) { admit_turns(tx, 0); },
                       [this](const std::exception_ptr& /*stop anyway*/) {
                         context_.loop.post([this] {
                           drain_deadline_ = context_.loop.after(
                               active_.empty() ? Duration(0) : context_.settings.drain_time, [this] { end_all(); });
                         });
                       });
}

void Runner::end_all() {
  drain_deadline_ = nullptr;
  for (const auto& [id, run] : active_) run->abort(RunStatus::interrupted, "Karsa was stopped during this run.");
  warm_fns_.kill_if([](const Placement& /*any*/) { return true; });
  warm_.stop_all([this] { snapshots_.finish(when_stopped_); });
}

}  // namespace karsa
