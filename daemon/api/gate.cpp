#include "api/gate.hpp"

#include "base/digest.hpp"
#include "base/log.hpp"

namespace karsa {

// One call on its way through: a step in a transaction, perhaps an effect outside, then the next step.
struct Gate::Passage {
  Request request;
  const Op& op;
  Done done;
  Call::Step step;
  Call::Effect effect;
  json::value result;

  void refuse(const std::exception_ptr& thrown) const {
    auto error = to_error(thrown);
    if (error.reason() == Reason::internal) log(Severity::error, fmt::format("{} failed: {}", op.name, error.what()));
    done(std::move(error));
  }
};

namespace {

constexpr auto kRememberReplies = std::chrono::hours(24);
constexpr size_t kMaxKeyBytes = 255;

void admit(const Request& request, const Op& op) {
  if (op.access != Access::members && !request.caller.is_person()) {
    fail(Reason::forbidden, "only a person may call {}; ask one in the chat", op.name);
  }
  if (op.access == Access::root && !request.caller.is_root())
    fail(Reason::forbidden, "only root may call {}; use sudo", op.name);
  if (op.base == Base::project && request.project.empty() && !request.caller.project) {
    fail(Reason::invalid, "{} works on a project; post it to /project/<id or slug>/rpc", op.name);
  }
  if ((op.mode == Mode::session) != request.opens_session) {
    fail(Reason::invalid, "{} is served at <base>/{}", op.name, op.mode == Mode::session ? "exec" : "rpc");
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

std::optional<json::value> remembered_reply(Transaction& tx, const Request& request, const ProjectId& project) {
  tx.db.execute("DELETE FROM remembered_reply WHERE created_at < ?", {tx.now - kRememberReplies});
  auto earlier = tx.db.query("SELECT request_digest, result FROM remembered_reply WHERE caller = ? AND key = ?",
                             {request.caller.user, request.idempotency_key});
  if (!earlier.next()) return std::nullopt;
  if (earlier.text(0) != digest_of(request, project)) {
    fail(Reason::conflict, "this Idempotency-Key was used for a different request; use a new key for each");
  }
  return parse_json_or_null(earlier.text(1));
}

void remember_reply(Transaction& tx, const Request& request, const ProjectId& project, const json::value& result) {
  tx.db.execute(
      "INSERT INTO remembered_reply VALUES (?, ?, ?, ?, ?)",
      {request.caller.user, request.idempotency_key, digest_of(request, project), json::serialize(result), tx.now});
}

}  // namespace

void Gate::call(Request request, Done done) {
  const Op* op = nullptr;
  try {
    op = &registry_.find(request.method);
    admit(request, *op);
  } catch (const Error& error) {
    return done(error);
  }
  take_step(std::make_shared<Passage>(Passage{std::move(request), *op, std::move(done), {}, {}, {}}));
}

void Gate::take_step(const std::shared_ptr<Passage>& passage) {
  auto work = [this, passage](Transaction& tx) { execute(*passage, tx); };
  auto after = [this, passage](const std::exception_ptr& failure) {
    if (failure) return passage->refuse(failure);
    if (passage->effect) return go_outside(passage);
    passage->done(std::move(passage->result));
  };
  if (passage->op.mode == Mode::read) {
    store_.read(std::move(work), std::move(after), passage->request.caller.user);
  } else {
    store_.write(std::move(work), std::move(after));
  }
}

// Rights are judged in the same transaction as the step, and so again after every wait.
void Gate::execute(Passage& passage, Transaction& tx) {
  const auto& request = passage.request;
  const bool writes = passage.op.mode != Mode::read;
  if (writes && request.caller.is_person()) enrol(tx, *request.caller.account);
  Call call{tx, services_, request.caller, enter_project(tx.db, request.caller, request.project), {}};
  const bool keyed = writes && !request.idempotency_key.empty();
  if (auto earlier = keyed ? remembered_reply(tx, request, call.project) : std::nullopt) {
    passage.result = std::move(*earlier);
    return;
  }
  passage.result = passage.step ? passage.step(call) : passage.op.run(call, request.params);
  passage.effect = std::move(call.effect);
  // A call that changed no document has nothing that a second one would double.
  if (keyed && !passage.result.is_null() && (!tx.events.empty() || passage.step))
    remember_reply(tx, request, call.project, passage.result);
}

void Gate::go_outside(const std::shared_ptr<Passage>& passage) {
  outside_.run(
      [this, passage] {
        try {
          passage->step = std::exchange(passage->effect, nullptr)();
        } catch (const std::exception&) {
          return passage->refuse(std::current_exception());
        }
        if (passage->step) return take_step(passage);
        passage->done(std::move(passage->result));
      },
      passage->request.caller.user.str());
}

}  // namespace karsa
