#include "api/gate.hpp"

#include <future>

#include "base/digest.hpp"
#include "base/enums.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "store/late_write.hpp"

namespace karsa {

// One call on its way through: a step in a transaction, perhaps an effect outside, then the next step.
struct Gate::Passage {
  Passage(Request given, const Op& op, Done on_done)
      : request(std::move(given)),
        attempt{request, op, {op.floor}},
        done(std::move(on_done)),
        writes(op.mode != Mode::read) {}

  bool is_watched() const { return !request.caller.is_person() || request.caller.approval; }
  bool is_keyed() const { return attempt.op.mode != Mode::read && !request.idempotency_key.empty(); }
  // Fetching one document costs less than handing that to another thread.
  bool is_short() const {
    return request.is_alone && !attempt.op.collection.empty() && attempt.op.name.ends_with("/get");
  }
  // In the step's transaction: takes up the wait or the effect that it asks for, or else ends the call.
  void follow_step(Call& call, Warden& warden, bool is_retry);

  Request request;
  Attempt attempt;
  Done done;
  bool writes;
  bool is_complete = false;
  bool is_concluded = false;
  bool is_unrepeatable = false;
  std::string digest;  // of the request as it came, if it has an Idempotency-Key
  Call::Step step;
  Call::Effect effect;
  std::optional<Call::Wait> wait;
  Cursor seen{};
  bool has_left = false;
  std::function<void()> catch_up;
  Answer answer;
};

namespace {

constexpr auto kRememberReplies = std::chrono::hours(24);
constexpr size_t kMaxKeyBytes = 255;

void require_access(const Request& request, const Op& op) {
  if (op.access == Access::agents && request.caller.is_person())
    fail(Reason::forbidden, "only an agent may call {}", op.name);
  if (op.access >= Access::people && !request.caller.is_person()) {
    fail(Reason::forbidden, "only a person may call {}; ask one in the chat", op.name);
  }
  if (op.access == Access::root && !request.caller.is_root())
    fail(Reason::forbidden, "only root may call {}; use sudo", op.name);
}

void admit(const Request& request, const Op& op) {
  // A guest has its scopes, which the warden knows.
  if (!request.caller.is_guest) require_access(request, op);
  if (op.base == Base::project && request.project.empty() && !request.caller.project) {
    fail(Reason::invalid, "{} works on a project; name one with --project, or post it to /project/<id or slug>/rpc",
         op.name);
  }
  if ((op.mode == Mode::session) != request.opens_session) {
    fail(Reason::invalid, "{} is served at <base>/{}", op.name,
         op.mode != Mode::session             ? "rpc"
         : op.name.starts_with("karsa/file/") ? "files"
                                              : "exec");
  }
  if (request.idempotency_key.size() > kMaxKeyBytes) {
    fail(Reason::too_large, "the Idempotency-Key is longer than {} bytes", kMaxKeyBytes);
  }
  check_members(op.params, request.params, "param");
}

std::string digest_of(const Request& request, const ProjectId& project) {
  auto params = request.params;
  params.erase("value");  // a secret: not even its hash belongs in the database
  return sha256(fmt::format("{} {} {}", project, request.method, json::serialize(params)));
}

// Stored as the result and, on a second line, where its outside text came from.
std::optional<json::value> remembered_reply(Call& call, const Request& request, std::string_view digest) {
  auto& tx = call.tx;
  tx.db.execute("DELETE FROM remembered_reply WHERE created_at < ?", {tx.now - kRememberReplies});
  auto earlier = tx.db.query("SELECT request_digest, result FROM remembered_reply WHERE caller = ? AND key = ?",
                             {request.caller.user, request.idempotency_key});
  if (!earlier.next()) return std::nullopt;
  if (earlier.text(0) != digest) {
    fail(Reason::conflict, "this Idempotency-Key was used for a different request; use a new key for each");
  }
  if (earlier.text(1).empty())
    fail(Reason::uncertain,
         "this call was begun before, and its result was lost; check whether it took effect before you make it again");
  const auto lines = split(earlier.text(1), '\n');
  if (lines.size() > 1) call.outside_source = lines.back();
  return parse_json_or_null(lines.front());
}

void remember_reply(Transaction& tx, const Request& request, std::string_view digest, std::string_view result) {
  tx.db.execute("INSERT OR REPLACE INTO remembered_reply VALUES (?, ?, ?, ?, ?)",
                {request.caller.user, request.idempotency_key, digest, result, tx.now});
}

// A caller who hears that Karsa was unavailable makes the call again.
Error for_caller(const Attempt& attempt, const Error& error) {
  if (!attempt.has_acted || error.reason() != Reason::unavailable) return error;
  return {Reason::uncertain, fmt::format("the call was made, but its result was lost: {}", error.what())};
}

}  // namespace

void Gate::call(Request request, Done done) {
  const Op* op = nullptr;
  try {
    op = &registry_.find(request.method);
  } catch (const Error&) {
    static const Op kUnknown{};  // so that an agent's try is on record
    return refuse(std::make_shared<Passage>(std::move(request), kUnknown, std::move(done)), std::current_exception());
  }
  const auto passage = std::make_shared<Passage>(std::move(request), *op, std::move(done));
  try {
    admit(passage->request, *op);
  } catch (const Error&) {
    return refuse(passage, std::current_exception());
  }
  take_step(passage);
}

Reply Gate::call_and_wait(Request request) {
  const auto reply = std::make_shared<std::promise<Reply>>();
  call(std::move(request), [reply](Reply got) { reply->set_value(std::move(got)); });
  return reply->get_future().get();
}

void Gate::take_step(const Shared& passage) {
  auto work = [this, passage](Transaction& tx) { execute(*passage, tx); };
  auto after = [this, passage](const std::exception_ptr& failure) {
    failure ? refuse(passage, failure) : go_on(passage);
  };
  if (passage->writes) {
    store_.write(std::move(work), std::move(after));
  } else if (passage->is_short()) {
    std::exception_ptr failure;
    try {
      store_.read_here(work);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    after(failure);
  } else {
    store_.read(std::move(work), std::move(after), passage->request.caller.user);
  }
}

// Rights are judged in the same transaction as the step, and so again after every wait.
void Gate::execute(Passage& passage, Transaction& tx) {
  const auto& request = passage.request;
  const auto& caller = request.caller;
  const auto& op = passage.attempt.op;
  if (passage.writes && caller.is_person() && !caller.approval) enrol(tx, *caller.account, caller.timezone);
  warden_.require_standing(tx, caller);
  // What is server-wide, such as secrets, works under the System project for those who are not in it too.
  const bool needs_no_project = op.base == Base::server && request.project == "system";
  Call call{tx,
            services_,
            caller,
            enter_project(tx.db, caller, needs_no_project ? "" : request.project),
            request.method,
            passage.has_left};
  tx.cause = warden_.cause_of(tx.db, caller);

  const bool keyed = passage.is_keyed();
  if (keyed && passage.digest.empty()) passage.digest = digest_of(request, call.project);
  auto earlier = keyed && !passage.is_unrepeatable ? remembered_reply(call, request, passage.digest) : std::nullopt;
  const bool is_retry = earlier.has_value();
  passage.attempt.is_repeat = is_retry;
  if (!earlier && !passage.step) {
    if (passage.is_watched()) warden_.permit(call, op);
    if (sends_for_params(passage, call)) return;
    if (passage.is_watched()) earlier = warden_.admit(call, passage.attempt);
  }
  passage.answer.result = earlier        ? std::move(*earlier)
                          : passage.step ? passage.step(call)
                                         : op.run(call, request.params);
  passage.follow_step(call, warden_, is_retry);
}

void Gate::Passage::follow_step(Call& call, Warden& warden, bool is_retry) {
  if (call.catch_up) catch_up = std::move(call.catch_up);
  wait = std::move(call.wait);
  if (wait) {
    seen = latest_cursor(call.tx.db);
    return;
  }
  effect = std::move(call.effect);
  if (effect) {
    is_unrepeatable = call.is_unrepeatable;
    if (is_keyed() && call.is_unrepeatable) remember_reply(call.tx, request, digest, "");
    if (is_watched() && writes) warden.going_outside(call, attempt);
    return;
  }
  if (!call.outside_source.empty() && is_watched()) answer.foreign_source = call.outside_source;
  // A call that changed no document has nothing that a second one would double.
  if (is_keyed() && !is_retry && !call.is_confidential && (!call.tx.events.empty() || step))
    remember_reply(call.tx, request, digest, json::serialize(answer.result) + "\n" + call.outside_source);
  is_concluded = !is_watched() || writes;
  if (is_watched() && writes) warden.conclude(call, attempt, answer);
}

bool Gate::sends_for_params(Passage& passage, Call& call) {
  const auto& op = passage.attempt.op;
  if (!op.complete || call.caller.approval || std::exchange(passage.is_complete, true)) return false;
  auto completion = op.complete(call, passage.request.params);
  if (!completion) return false;
  passage.attempt.completed_from = call.outside_source;
  passage.effect = [&request = passage.request, &op, completion = std::move(completion)]() -> Call::Step {
    const auto completed = completion();
    // All go first, so that a card lists them in the completion's order.
    for (const auto& member : completed) request.params.erase(member.key());
    for (const auto& [name, value] : completed) {
      if (!value.is_null()) request.params[name] = value;
    }
    check_members(op.params, request.params, "param");
    return nullptr;
  };
  return true;
}

void Gate::go_on(const Shared& passage) {
  passage->attempt.has_begun = true;
  if (passage->wait) return await_news(passage);
  if (passage->effect || passage->catch_up) return go_outside(passage);
  if (passage->is_concluded) return passage->done(std::move(passage->answer));
  // What an agent has read is on record, and its run marked if need be, before it gets the result.
  passage->writes = true;
  passage->step = [&answer = passage->answer](Call& /*call*/) { return std::move(answer.result); };
  take_step(passage);
}

void Gate::await_news(const Shared& passage) {
  auto wait = std::exchange(passage->wait, std::nullopt).value();
  passage->step = std::move(wait.then);
  const auto resume = [this, passage] {
    passage->has_left = waiters_ == nullptr || (passage->request.has_left && passage->request.has_left());
    take_step(passage);
  };
  if (waiters_ == nullptr) return resume();
  waiters_->loop().post([this, seen = passage->seen, wait = std::move(wait), resume] {
    waiters_->park(seen, wait.is_news, wait.at_most, resume);
  });
}

void Gate::go_outside(const Shared& passage) {
  const auto& caller = passage->request.caller;
  // The call that approved this one is waiting on a thread of the same person's share.
  auto owner = caller.approval ? caller.approval.str() : caller.user.str();
  outside_.run(
      [this, passage] {
        const auto effect = std::exchange(passage->effect, nullptr);
        try {
          if (const auto catch_up = std::exchange(passage->catch_up, nullptr)) catch_up();
          if (effect) passage->step = effect();
          passage->attempt.has_acted = passage->is_unrepeatable;
        } catch (const std::exception&) {
          return refuse(passage, std::current_exception());
        }
        effect ? take_step(passage) : go_on(passage);
      },
      std::move(owner));
}

void Gate::refuse(const Shared& passage, const std::exception_ptr& thrown) {
  const auto error = std::make_shared<Error>(to_error(thrown));
  if (error->reason() == Reason::internal)
    log(Severity::error, fmt::format("{} failed: {}", passage->attempt.op.name, error->what()));
  if (!passage->is_watched()) return passage->done(for_caller(passage->attempt, *error));
  const auto record = [this, passage, thrown, error](Transaction& tx) {
    const auto& request = passage->request;
    Call call{tx, services_, request.caller, request.caller.project, request.method};
    tx.cause = warden_.cause_of(tx.db, request.caller);
    *error = warden_.refuse(call, passage->attempt, thrown);
  };
  store_.write(record, [this, passage, error, record](const std::exception_ptr& failure) {
    const auto told = failure ? to_error(failure) : *error;
    // Its card would stay `executing` until the next start.
    if (failure && told.reason() == Reason::unavailable && passage->request.caller.approval && waiters_ != nullptr)
      write_when_possible(store_, waiters_->loop(), record);
    passage->done(for_caller(passage->attempt, told));
  });
}

}  // namespace karsa
