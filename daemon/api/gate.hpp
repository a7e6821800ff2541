// The one path that every call takes, from any interface: who is calling, may they, what does their policy say,
// was it done before, execute, audit.
#pragma once

#include <variant>

#include "api/op.hpp"
#include "api/waiters.hpp"
#include "base/error.hpp"
#include "base/workers.hpp"
#include "store/store.hpp"

namespace karsa {

struct Request {
  Caller caller;
  std::string project;  // as the base names it; empty for none
  std::string method;
  json::object params;
  std::string idempotency_key;
  bool opens_session = false;
  bool is_alone = false;  // not one of a batch
  // Whether the caller has hung up, where that can be told. For the loop's thread.
  std::function<bool()> has_left;
};

struct Answer {
  json::value result;
  // Set if an agent's result holds text that a model must not take for its owner's.
  std::string foreign_source;
};
using Reply = std::variant<Answer, Error>;

// A call of an agent's, or one that was approved, as the warden follows it.
struct Attempt {
  const Request& request;
  const Op& op;
  Action action;
  std::string key;         // in the ledger
  bool has_begun = false;  // a first step has committed
  bool has_acted = false;  // an effect that must not be repeated has returned
  bool keeps_result = false;
  bool is_repeat = false;
  bool tells_owner = false;
  std::string completed_from;  // its params now hold outside text, from here
};

// The gate's rules for agents and guests. A feature implements it.
class Warden {
 public:
  virtual ~Warden() = default;
  // Before every step. Throws if the caller's authority has ended.
  virtual void require_standing(Transaction& tx, const Caller& caller) = 0;
  virtual Cause cause_of(Database& db, const Caller& caller) = 0;
  // Before anything is done for the call. Throws if the op is not among those that the caller was given.
  virtual void permit(Call& call, const Op& op) = 0;
  // Before the first step, in its transaction. Throws to stop the call; a result stands in for running it.
  virtual std::optional<json::value> admit(Call& call, Attempt& attempt) = 0;
  // In the transaction of a step that an effect follows.
  virtual void going_outside(Call& call, const Attempt& attempt) = 0;
  // With the last step or, after a read, in a write of its own.
  virtual void conclude(Call& call, const Attempt& attempt, Answer& answer) = 0;
  // In a write of its own. Returns what the caller is told.
  virtual Error refuse(Call& call, const Attempt& attempt, const std::exception_ptr& thrown) = 0;
};

class Gate {
 public:
  using Done = std::function<void(Reply)>;

  Gate(const Registry& registry, Store& store, Workers& outside, Services& services, Warden& warden)
      : registry_(registry), store_(store), outside_(outside), services_(services), warden_(warden) {}

  // `done` runs once, on any thread, and for a write only after its commit.
  void call(Request request, Done done);
  // Blocks, so never on the loop's thread or the store's.
  Reply call_and_wait(Request request);
  const Registry& registry() const { return registry_; }
  // Without them, a wait ends at once.
  void wait_with(Waiters& waiters) { waiters_ = &waiters; }

 private:
  struct Passage;
  using Shared = std::shared_ptr<Passage>;

  void take_step(const Shared& passage);
  void execute(Passage& passage, Transaction& tx);
  static bool sends_for_params(Passage& passage, Call& call);
  void go_on(const Shared& passage);
  void go_outside(const Shared& passage);
  void await_news(const Shared& passage);
  void refuse(const Shared& passage, const std::exception_ptr& thrown);

  const Registry& registry_;
  Store& store_;
  Workers& outside_;
  Services& services_;
  Warden& warden_;
  Waiters* waiters_ = nullptr;
};

}  // namespace karsa
