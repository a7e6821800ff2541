#include "runtime/turn.hpp"

#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxTranscriptBytes = size_t{64} << 20U;
constexpr size_t kActivityBytes = 80;
constexpr std::string_view kFreshStartNote =
    "[karsa kind=note] Your earlier conversation in this chat is gone, and this is a new one. The chat's messages "
    "are still there to read. Part of the work asked for below may be done: check first.\n\n";

}  // namespace

Turn::Turn(const Context& context, HarnessSupply supply, const Document& run)
    : context_(context), supply_(supply), run_(run.id), recorder_(context, run_) {
  plan_.harness.placement = {
      .project = run.project, .agent = UserId(run["user_id"].text()), .chat = ChatId(run["chat_id"].text())};
}

void Turn::start() {
  try {
    context_.store.read_here([&](Transaction& tx) { plan_ = plan_turn(tx.db, context_.catalog, run_); });
  } catch (const std::exception& error) {
    recorder_.log_start(placement());
    return finish({RunStatus::failed, error.what()});
  }
  recorder_.report().model = plan_.harness.config.model;
  recorder_.add_entry(EntryKind::prompt, plan_.prompt.text);
  auto warm = supply_.warm.take(placement().agent, placement().chat);
  if (!warm) {
    launch();
  } else if (warm->can_serve(plan_)) {
    begin(std::move(warm));
  } else {
    warm->stop([self = shared_from_this()] { self->launch(); });  // two processes must not hold one session
  }
  recorder_.log_start(placement());
}

void Turn::launch() {
  if (finished_) return;
  supply_.warm.relieve_memory();
  auto harness = std::make_shared<LiveHarness>(context_, plan_.harness, plan_.session);
  supply_.launching.run([self = shared_from_this(), harness = std::move(harness)]() mutable {
    std::optional<std::string> failure;
    try {
      harness->launch(self->supply_.tools, self->supply_.keyring);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    // Both are moved along, because only the loop's thread may destroy them.
    auto& loop = self->context_.loop;
    loop.post([self = std::move(self), harness = std::move(harness), failure] {
      if (failure) return self->finish({RunStatus::failed, "could not start: " + *failure});
      if (!self->finished_) self->begin(harness);
    });
  });
}

void Turn::begin(std::shared_ptr<LiveHarness> harness) try {
  harness_ = std::move(harness);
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
  if (finished_ || !is_long_lived(plan_.harness.manifest->harness)) return;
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
  const auto limit = plan_.harness.config.stall_time;
  const auto silence = std::chrono::floor<Duration>(std::chrono::steady_clock::now() - last_activity_);
  if (silence < limit) {
    stall_timer_ = context_.loop.after(limit - silence, [this] { shared_from_this()->watch_for_stall(); });
    return;
  }
  std::shared_ptr(harness_)->stalled();
  fail_with(
      fmt::format("it stalled: no output for {}. If its work needs longer, raise the limit with "
                  "`karsa app configure {} --set stall_seconds=N`.",
                  roughly(limit), plan_.harness.app));
}

void Turn::session_started(std::string_view id) {
  recorder_.report().session = {plan_.harness.wake, std::string(id)};
  recorder_.flush();  // a crash from here on must find the session again
}

void Turn::streamed(std::string_view text) {
  context_.announce(placement().project, "karsa/run/text",
                    json::object{{"run_id", run_.str()}, {"chat_id", placement().chat.str()}, {"text", text}});
}

void Turn::record(EntryKind kind, std::string text) {
  if (kind == EntryKind::tool) recorder_.report().activity = excerpt(text, kActivityBytes);
  if (kind == EntryKind::output && is_long_lived(plan_.harness.manifest->harness))
    recorder_.report().activity = "thinking…";
  recorder_.add_entry(kind, std::move(text));
  if (recorder_.transcript_bytes() > kMaxTranscriptBytes) {
    finish({RunStatus::failed, "it wrote over 64 MiB of output. Have it send long output to a file."});
  }
}

void Turn::connected(const Destination& destination) { recorder_.add_host(destination); }

void Turn::model_replied(const Tokens& added) {
  harness_active();
  provider_.succeeded();
  if (added != Tokens{}) recorder_.report().tokens = recorder_.report().tokens + added;
}

void Turn::model_failed(const ProviderFault& fault) {
  const auto what = fault.status == 0 ? fault.message : fmt::format("{}: {}", fault.status, fault.message);
  recorder_.add_entry(EntryKind::notice, "model request failed: " + what);
  recorder_.report().activity = fmt::format("retrying the provider ({})…", excerpt(what, kActivityBytes));
  if (provider_.failed(fault)) fail_with(what);
}

void Turn::turn_ended(TurnEnd end) {
  if (end.kind == TurnEnd::Kind::overflowed || end.kind == TurnEnd::Kind::session_lost) return start_afresh(end);
  if (end.kind == TurnEnd::Kind::replied && !trim(end.text).empty())
    return finish({RunStatus::completed, std::move(end.text)});
  if (plan_.harness.manifest->harness == Harness::shell) return finish({RunStatus::failed, std::move(end.text)});
  if (end.kind == TurnEnd::Kind::replied) end.text = plan_.harness.app + " finished without a reply.";
  fail_with(fmt::format("{}{}`karsa run log {}` shows what it did; then send the message again.", end.text,
                        end.text.ends_with('\n') ? "" : " ", run_));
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
  stall_timer_ = nullptr;
  provider_.succeeded();
  std::exchange(harness_, nullptr)->kill();
  plan_.session.clear();
  plan_.prompt.text.insert(0, kFreshStartNote);
  launch();
}

// The proxy's account of a failure is more exact than the harness's.
void Turn::fail_with(const std::string& cause) {
  finish({RunStatus::failed, provider_.explain(plan_.harness).value_or(cause)});
}

void Turn::finish(Outcome outcome) {
  if (std::exchange(finished_, true)) return;
  stall_timer_ = nullptr;
  const bool stays_warm = outcome.status == RunStatus::completed && is_long_lived(plan_.harness.manifest->harness);
  recorder_.finish(std::move(outcome));
  auto harness = std::exchange(harness_, nullptr);
  if (!harness) return;
  harness->detach();
  if (stays_warm && harness->is_alive()) return supply_.warm.park(std::move(harness));
  harness->kill();
}

}  // namespace karsa
