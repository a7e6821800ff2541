#include "runtime/turn.hpp"

#include "base/text.hpp"
#include "features/agents/people.hpp"
#include "features/apps/model_names.hpp"
#include "features/tasks/task_queue.hpp"
#include "store/masking.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxTranscriptBytes = size_t{64} << 20U;
constexpr size_t kQuotedCheckBytes = 6000;
constexpr size_t kActivityBytes = 80;
constexpr std::string_view kFreshStartNote =
    "[karsa kind=note] Your earlier conversation in this chat is gone, and this is a new one. The chat's messages "
    "are still there to read. Part of the work asked for below may be done: check first.\n\n";

}  // namespace

Turn::Turn(const Context& context, HarnessSupply supply, ModelChooser& models, LocalSnapshots& snapshots,
           const Document& run)
    : context_(context),
      supply_(supply),
      models_(models),
      run_(run.id),
      recorder_(context, run_),
      metering_(run_, recorder_, context.loop),
      snapshots_(snapshots, run_, recorder_),
      plan_{{standing_of(run)}} {}

void Turn::plan(std::function<void()> then) {
  try {
    context_.store.read_here([&](Transaction& tx) {
      plan_ = plan_turn(tx.db, context_.catalog, run_);
      stream_mask_ = errors_mask_ = StreamMask(secrets_of(tx.db, placement().project));
    });
  } catch (const std::exception& error) {
    return finish({RunStatus::failed, error.what()});
  }
  if (plan_.harness.lacks_login()) return wait_for_login();
  recorder_.add_entry(EntryKind::prompt, plan_.prompt.text);
  if (!is_model_pattern(plan_.harness.config.model)) {
    use_model(plan_.harness.config.model);
    return then();
  }
  models_.choose(plan_.harness, [this, alive = shared_from_this(), number = ++launches_, then = std::move(then)](
                                    const std::string& model, const std::string& failure) {
    if (finished_ || number != launches_) return;
    if (model.empty()) {
      return finish({RunStatus::failed,
                     fmt::format("no model is known for {0}: {1}. `karsa app options {2}` lists the models, and "
                                 "`karsa app configure {2} --set model=NAME` names one.",
                                 plan_.harness.config.model, failure, plan_.harness.app)});
    }
    context_.store.read_here(
        [&](Transaction& tx) { plan_.price = price_of(tx.db, context_.catalog, placement().project, model); });
    use_model(model);
    then();
  });
}

void Turn::use_model(const std::string& model) {
  recorder_.report().model = plan_.harness.config.model = model;
  metering_.start(plan_);
}

// A marked conversation cannot wait: its messages would be taken for those of the usual home.
void Turn::wait_for_login() {
  std::string handle;
  context_.store.read_here([&](Transaction& tx) { handle = handle_of(tx.db, placement().agent.str()); });
  if (placement().is_marked) {
    return finish({RunStatus::failed,
                   fmt::format("this conversation holds outside text, so it has a home of its own, with no login that "
                               "works. Reset the chat, use a key, or run `karsa agent login {} --marked`.",
                               handle),
                   true});
  }
  recorder_.report().failed_login = {plan_.harness.config.base_url, plan_.harness.revision};
  finish({RunStatus::interrupted,
          fmt::format("it has no login that works, and waits for `karsa agent login {}`.", handle), true});
}

void Turn::start() try {
  recorder_.log_start(placement());
  plan([this] { find_harness(); });
} catch (const std::exception& error) {
  finish({RunStatus::failed, fmt::format("could not start: {}", error.what())});
}

void Turn::find_harness() {
  auto warm = supply_.warm.take([&](const HarnessPlan& held) {
    return held.placement.agent == placement().agent && held.placement.thread == placement().thread;
  });
  if (!warm) {
    launch();
  } else if (warm->can_serve(plan_)) {
    begin(std::move(warm));
  } else {
    warm->stop([self = shared_from_this()] { self->launch(); });  // two processes must not hold one session
  }
  if (!finished_) snapshots_.take_first(placement(), shared_from_this());
}

// A command may write as soon as it starts. A model's harness waits for the model, so only the reply is held.
void Turn::launch() {
  if (finished_) return;
  if (plan_.harness.manifest->provider) return launch_now();
  snapshots_.take_first(placement(), shared_from_this());
  snapshots_.after_first([this] { launch_now(); });
}

void Turn::launch_now() {
  if (finished_) return;
  supply_.launch(context_, plan_.harness, plan_.session,
                 [self = shared_from_this(), number = ++launches_](std::shared_ptr<LiveHarness> harness,
                                                                   const std::string& failure) {
                   if (self->finished_ || number != self->launches_) return;
                   harness ? self->begin(std::move(harness)) : self->finish({RunStatus::failed, failure});
                 });
}

void Turn::let_go_of_harness() {
  ++launches_;  // and of one that is still starting
  stall_timer_ = nullptr;
  provider_.succeeded();
  if (harness_) std::exchange(harness_, nullptr)->kill();
  metering_.stop();
}

// The text has not reached the model yet, and must not in a sandbox that holds the usual notes and personal folders.
void Turn::marked() {
  if (finished_ || placement().is_marked || !plan_.harness.manifest->provider) return;
  let_go_of_harness();
  changed_policy_.reset();
  recorder_.report().session.reset();
  recorder_.add_entry(EntryKind::notice, "it has asked for outside text, so it goes on under the outside mark");
  if (!placement().is_for_a_task())
    recorder_.report().notices.emplace_back(
        "This conversation now holds outside text. Until the chat is reset, the agent asks before it sends, and has "
        "neither its usual notes nor your personal folders.");
  recorder_.flush(nullptr,
                  [self = shared_from_this()](const std::exception_ptr& /*planned from what is stored*/) mutable {
                    auto& loop = self->context_.loop;
                    loop.post([self = std::move(self)] {
                      if (self->finished_) return;
                      self->plan([self] { self->launch(); });
                      self->steer();
                    });
                  });
}

void Turn::begin(std::shared_ptr<LiveHarness> harness) try {
  harness_ = std::move(harness);
  has_begun_ = true;
  harness_->attach(*this, run_);
  if (changed_policy_) harness_->change_policy(*changed_policy_);
  harness_->prompt(plan_.prompt.text);
  harness_active();
  watch_for_stall();
} catch (const std::exception& error) {
  finish({RunStatus::failed, fmt::format("could not start: {}", error.what())});
}

void Turn::change_policy(const NetworkPolicy& network) {
  changed_policy_ = network;
  if (harness_) harness_->change_policy(network);
}

void Turn::steer() {
  if (finished_ || placement().is_for_a_task() || !is_long_lived(plan_.harness.manifest->harness)) return;
  Prompt more;
  context_.store.read_here([&](Transaction& tx) { more = plan_steering(tx.db, placement(), plan_.prompt.messages); });
  if (more.messages.empty()) return;
  for (const auto& message : more.messages) {
    plan_.prompt.messages.push_back(message);
    recorder_.report().steering.push_back(message);
  }
  plan_.prompt.text += "\n\n" + more.text;
  recorder_.add_entry(EntryKind::prompt, more.text);
  if (harness_) harness_->prompt(more.text);
}

void Turn::watch_for_stall() {
  if (snapshots_.is_taking_first()) harness_active();
  const auto limit = plan_.harness.config.stall_time;
  const auto silence = std::chrono::floor<Duration>(std::chrono::steady_clock::now() - last_activity_);
  if (silence < limit) {
    stall_timer_ = context_.loop.after(limit - silence, [this] { shared_from_this()->watch_for_stall(); });
    return;
  }
  std::shared_ptr(harness_)->stalled();
  if (!harness_) return;  // it had answered, and the turn has ended or gone on to its check
  fail_with(
      fmt::format("it stalled: no output for {}. If its work needs longer, raise the limit with "
                  "`karsa app configure {} --set stall_seconds=N`.",
                  roughly(limit), plan_.harness.app));
}

void Turn::session_started(std::string_view id) {
  recorder_.report().session = {plan_.harness.wake, std::string(id)};
  recorder_.flush();  // a crash from here on must find the session again
}

void Turn::secrets_changed() {
  context_.store.read_here([&](Transaction& tx) { stream_mask_.add(secrets_of(tx.db, placement().project)); });
  errors_mask_.add(stream_mask_.secrets());
}

void Turn::streamed(std::string_view text) { pass_on(stream_mask_.feed(text)); }

// A command's output reaches the transcript this way too, or two entries could each keep half a secret.
void Turn::pass_on(std::string text) {
  if (text.empty()) return;
  if (!reply_to_check_)
    context_.announce(placement().project, "karsa/run/text",
                      json::object{{"run_id", run_.str()}, {"chat_id", placement().chat.str()}, {"text", text}});
  if (!is_long_lived(plan_.harness.manifest->harness)) add_entry(EntryKind::output, std::move(text));
}

void Turn::pass_on_what_is_held() {
  pass_on(stream_mask_.finish());
  add_entry(EntryKind::diagnostic, errors_mask_.finish());
}

void Turn::record(EntryKind kind, std::string text) {
  if (kind == EntryKind::tool) {
    has_used_tools_ = true;
    pass_on_what_is_held();
    recorder_.report().activity = excerpt(masked(text, stream_mask_.secrets()), kActivityBytes);
  } else if (kind == EntryKind::output) {
    recorder_.report().activity = "thinking…";
  } else if (kind == EntryKind::diagnostic && !is_long_lived(plan_.harness.manifest->harness)) {
    text = errors_mask_.feed(text);
  }
  add_entry(kind, std::move(text));
}

void Turn::add_entry(EntryKind kind, std::string text) {
  if (text.empty()) return;
  recorder_.add_entry(kind, std::move(text));
  if (recorder_.transcript_bytes() > kMaxTranscriptBytes) {
    finish({RunStatus::failed, "it wrote over 64 MiB of output. Have it send long output to a file."});
  }
}

void Turn::connected(const Destination& destination) { recorder_.add_host(destination); }

void Turn::model_answering(std::function<void()> then) { snapshots_.after_first(std::move(then)); }

void Turn::model_replied(Ticket ticket, const Tokens& added) {
  harness_active();
  provider_.succeeded();
  metering_.add(ticket, added);
}

void Turn::model_failed(const ProviderFault& fault) {
  const auto what = fault.status == 0 ? fault.message : fmt::format("{}: {}", fault.status, fault.message);
  recorder_.add_entry(EntryKind::notice, "model request failed: " + what);
  recorder_.report().activity = fmt::format("retrying the provider ({})…", excerpt(what, kActivityBytes));
  const bool gives_up = provider_.failed(fault, plan_.harness.config.auth);
  const auto rest_until = provider_.rests_until(system_time());
  if (rest_until) recorder_.report().key_rests = {plan_.harness.key, *rest_until};
  if (rest_until && placement().is_for_a_task())
    return finish(
        {RunStatus::interrupted,
         fmt::format("its key is at the provider's limit for {} ({}).", roughly(*rest_until - system_time()), what),
         true});
  if (gives_up) fail_with(what);
}

void Turn::turn_ended(TurnEnd end) {
  if (reply_to_check_ && end.kind == TurnEnd::Kind::replied) return finish({RunStatus::completed, *reply_to_check_});
  if (reply_to_check_)
    return finish(
        {RunStatus::failed, fmt::format("its check did not pass: {}", last_bytes(end.text, kQuotedCheckBytes))});
  if (end.kind == TurnEnd::Kind::logged_out && plan_.harness.config.auth == Auth::login) return wait_for_login();
  if (end.kind == TurnEnd::Kind::overflowed || end.kind == TurnEnd::Kind::session_lost) return start_afresh(end);
  if (end.kind == TurnEnd::Kind::replied && !trim(end.text).empty()) return replied(std::move(end.text));
  if (plan_.harness.manifest->harness == Harness::shell) return finish({RunStatus::failed, std::move(end.text)});
  if (end.kind == TurnEnd::Kind::replied) end.text = plan_.harness.app + " finished without a reply.";
  fail_with(fmt::format("{}{}`karsa run log {}` shows what it did; then send the message again.", end.text,
                        end.text.ends_with('\n') ? "" : " ", run_));
}

// A check runs as a command of @shell's would, but with this run's rights.
void Turn::replied(std::string text) {
  std::string check;
  if (placement().is_for_a_task()) context_.store.read_here([&](Transaction& tx) { check = check_for(tx.db, run_); });
  if (check.empty()) return finish({RunStatus::completed, std::move(text)});
  const auto worker = std::exchange(harness_, nullptr);
  worker->detach();
  record(EntryKind::tool, "check: " + check);  // which can end the turn
  reply_to_check_ = std::move(text);
  stall_timer_ = nullptr;
  provider_.succeeded();
  plan_.harness.manifest = &context_.catalog.manifest("shell");
  plan_.harness.config = {.stall_time = plan_.harness.config.stall_time};
  plan_.prompt.text = check;
  metering_.stop();
  worker->stop([self = shared_from_this()] { self->launch(); });
}

void Turn::start_afresh(const TurnEnd& end) {
  // Whatever happens next, the old session is of no more use.
  session_started("");
  if (std::exchange(started_afresh_, true)) {
    return finish(
        {RunStatus::failed,
         "even a fresh conversation does not fit the model's context. Shorten the message, or split the work."});
  }
  const auto* cause = end.kind == TurnEnd::Kind::overflowed ? "outgrew the model's context" : "could not be resumed";
  recorder_.report().notices.push_back(
      fmt::format("The conversation {}, so the agent starts afresh. It can still read this chat.", cause));
  recorder_.add_entry(EntryKind::notice, fmt::format("the conversation {}; starting afresh. {}", cause, end.text));
  let_go_of_harness();
  plan_.session.clear();
  plan_.prompt.text.insert(0, kFreshStartNote);
  launch();
}

// The proxy's account of a failure is more exact than the harness's.
void Turn::fail_with(const std::string& cause) {
  if (plan_.harness.config.auth == Auth::login && provider_.is_unknown_there()) return wait_for_login();
  finish({RunStatus::failed, provider_.explain(plan_.harness).value_or(cause)});
}

void Turn::finish(Outcome outcome) {
  if (std::exchange(finished_, true)) return;
  pass_on_what_is_held();
  stall_timer_ = nullptr;
  const bool went_well = outcome.status == RunStatus::completed && is_long_lived(plan_.harness.manifest->harness);
  auto harness = std::exchange(harness_, nullptr);
  if (harness) harness->detach();  // first, so that requests under way are still counted
  metering_.stop();
  const auto ending = !has_begun_ || (went_well && !has_used_tools_) ? RunEnding::idle
                      : harness && harness->is_alive() && !went_well ? RunEnding::killed
                                                                     : RunEnding::exited;
  if (harness && (!went_well || !harness->is_alive())) std::exchange(harness, nullptr)->kill();
  snapshots_.finish(ending, std::move(outcome), [self = shared_from_this()] {});
  if (harness) placement().is_for_a_task() ? harness->stop(nullptr) : supply_.warm.park(std::move(harness));
}

}  // namespace karsa
