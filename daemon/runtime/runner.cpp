#include "runtime/runner.hpp"

#include "runtime/launch_spec.hpp"

namespace karsa {

void Runner::handle(const Event& event) try {
  const JsonView payload(event.payload);
  const auto& type = event.type;
  if (type == "karsa/run/created" && payload["frontmatter"]["trigger"] == name_of(Trigger::chat)) {
    start_turn(document_from_json(event.project, "run", payload));
  } else if (type == "karsa/run/updated") {
    run_changed(document_from_json(event.project, "run", payload));
  } else if (type == "karsa/message/created" && payload["frontmatter"]["to"]) {
    for (const auto& [id, run] : active_) {
      if (payload["frontmatter"]["chat_id"] == run->placement().chat.str()) run->steer();
    }
  } else if (type == "karsa/user/updated" || type == "karsa/user/deleted") {
    apply_rights([&](const Placement& held) { return payload["id"] == held.agent.str(); });
  } else if (type == "karsa/project/updated") {
    apply_rights([&](const Placement& held) { return held.project == event.project; });
  } else if (type == "karsa/project/paused") {
    warm_.kill_if([&](const Placement& held) { return held.project == event.project; });
  } else if (type == "karsa/chat/deleted") {
    warm_.kill_if([&](const Placement& held) { return payload["id"] == held.chat.str(); });
  }
} catch (const std::exception& error) {
  // The other events of the commit must still be handled.
  log(Severity::error, fmt::format("handling {} failed: {}", event.type, error.what()));
}

void Runner::start_turn(const Document& run) {
  const auto turn = std::make_shared<Turn>(context_, supply_, run);
  active_[RunId(run.id)] = turn;
  turn->start();
  warm_.keep_at_most(context_.settings.max_live_harnesses -
                     std::min<size_t>(context_.settings.max_live_harnesses, active_.size()));
  turn->steer();
}

std::shared_ptr<ActiveRun> Runner::exec(const Document& run, std::vector<std::string> command,
                                        ExecRun::Callbacks callbacks) {
  auto exec = std::make_shared<ExecRun>(context_, run, std::move(callbacks));
  active_[RunId(run.id)] = exec;
  exec->start(launching_, std::move(command));
  return exec;
}

void Runner::run_changed(const Document& run) {
  if (is_running(run)) return;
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
    if (find_document(tx.db, held.agent.str())) allowed = plan_placement(tx.db, held.agent, held.chat);
  });
  return allowed;
}

// Network rules change under a running sandbox. A folder cannot be taken out of one, so the sandbox goes.
void Runner::apply_rights(const std::function<bool(const Placement&)>& affected) {
  warm_.kill_if([&](const Placement& held) { return affected(held) && current_placement(held) != held; });
  for (const auto& [id, run] : active_) {
    if (!affected(run->placement())) continue;
    const auto allowed = current_placement(run->placement());
    if (allowed && !holds_revoked_folder(run->placement(), *allowed)) {
      run->change_policy(allowed->network);
    } else {
      run->abort(RunStatus::cancelled, "a folder that it held was taken away. Send the message again.");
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
  warm_.stop_all(when_stopped_);
}

}  // namespace karsa
