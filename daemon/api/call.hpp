// What an op's handler gets. Handlers are plain synchronous code over a transaction.
#pragma once

#include "api/caller.hpp"

namespace karsa {

struct Services;  // what features need from outside the store; they declare it and main fills it

struct Call {
  using Step = std::function<json::value(Call&)>;
  using Effect = std::function<Step()>;

  Transaction& tx;
  Services& services;
  const Caller& caller;
  ProjectId project;  // empty on a server-wide base
  Effect effect;

  // For an op that must wait on the outside. Once this step has committed, `outside` runs on a thread of its own,
  // and the step that it returns gives the result, in a new transaction. Write `return call.then(...)`.
  json::value then(Effect outside) {
    effect = std::move(outside);
    return nullptr;
  }

  // For an op whose result stands, but whose reply should wait until the outside has caught up with it.
  void before_reply(std::function<void()> outside) {
    effect = [outside = std::move(outside)] {
      outside();
      return Step();
    };
  }
};

}  // namespace karsa
