#include "runtime/fn_run.hpp"

#include "base/text.hpp"
#include "features/automation/fn_queue.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxLogBytes = size_t{1} << 20U;
constexpr size_t kMaxResultBytes = size_t{4} << 20U;

}  // namespace

FnRun::FnRun(const Context& context, HarnessSupply supply, const Document& run)
    : context_(context), supply_(supply), run_(run.id), recorder_(context, run_), plan_{standing_of(run)} {}

void FnRun::start(const Document& run) try {
  std::shared_ptr<LiveHarness> warm;
  context_.store.read_here([&](Transaction& tx) {
    plan_ = plan_fn(tx.db, context_.catalog, run);
    input_ = input_of(tx.db, run);
    warm = supply_.warm.take(
        [&](const HarnessPlan& held) { return held.placement == plan_.placement && held.revision == plan_.revision; });
    if (warm && !warm->is_alive()) warm = nullptr;
    if (!warm) plan_.instructions = code_of(tx.db, plan_);
  });
  if (warm) return begin(std::move(warm));
  supply_.launch(context_, plan_, "",
                 [self = shared_from_this()](std::shared_ptr<LiveHarness> harness, const std::string& failure) {
                   harness ? self->begin(std::move(harness)) : self->finish({RunStatus::failed, failure});
                 });
} catch (const std::exception& error) {
  finish({RunStatus::failed, error.what()});
}

void FnRun::begin(std::shared_ptr<LiveHarness> harness) try {
  if (finished_) return;
  harness_ = std::move(harness);
  harness_->attach(*this, run_);
  harness_->change_policy(plan_.placement.reach.network);
  harness_->prompt(input_);
  deadline_ = context_.loop.after(plan_.config.stall_time, [this] {
    shared_from_this()->finish(
        {RunStatus::failed, fmt::format("it took over {}, its time limit. `timeout_seconds` raises that.",
                                        roughly(plan_.config.stall_time))});
  });
} catch (const std::exception& error) {
  finish({RunStatus::failed, fmt::format("could not start: {}", error.what())});
}

void FnRun::change_policy(const NetworkPolicy& network) {
  plan_.placement.reach.network = network;
  if (harness_) harness_->change_policy(network);
}

void FnRun::record(EntryKind kind, std::string text) {
  if (kind == EntryKind::diagnostic) {
    // Standard error comes in whatever pieces it was written in.
    open_line_ += text;
    if (text.ends_with('\n')) close_line();
  } else {
    recorder_.add_entry(kind, std::string(first_bytes(text, kMaxLogBytes)));
  }
  if (recorder_.transcript_bytes() + open_line_.size() > kMaxLogBytes)
    finish({RunStatus::failed, "it wrote over 1 MiB of output, which is the limit for one call."});
}

void FnRun::close_line() {
  if (!open_line_.empty()) recorder_.add_entry(EntryKind::diagnostic, std::exchange(open_line_, {}));
}

void FnRun::turn_ended(TurnEnd end) {
  close_line();
  if (end.kind != TurnEnd::Kind::replied)
    return finish({RunStatus::failed, std::move(end.text)}, end.kind == TurnEnd::Kind::threw);
  if (end.text.size() > kMaxResultBytes)
    return finish({RunStatus::failed, "it returned over 4 MiB, which is the limit."});
  recorder_.add_entry(EntryKind::text, std::move(end.text));
  finish({RunStatus::completed, ""}, true);
}

void FnRun::finish(const Outcome& outcome, bool stays_warm) {
  if (std::exchange(finished_, true)) return;
  deadline_ = nullptr;
  close_line();
  if (outcome.status == RunStatus::failed) recorder_.add_entry(EntryKind::notice, "failed: " + outcome.text);
  recorder_.finish(outcome);
  auto harness = std::exchange(harness_, nullptr);
  if (!harness) return;
  harness->detach();
  // Outside text in its memory must not meet a later call that lacks the mark.
  if (stays_warm && !was_marked_midway_ && plan_.manifest->harness == Harness::node && harness->is_alive())
    return supply_.warm.park(std::move(harness));
  harness->kill();
}

}  // namespace karsa
