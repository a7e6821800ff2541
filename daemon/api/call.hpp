// What an op's handler gets. Handlers are plain synchronous code over a transaction.
#pragma once

#include <functional>

#include "api/caller.hpp"
#include "base/error.hpp"

namespace karsa {

struct Services;  // what features need from outside the store; they declare it and main fills it

// In an Error's data: its message quotes outside text, from there.
inline constexpr const char* kOutsideSource = "outside";
inline Error::Data source_data(const std::string& source) {
  return source.empty() ? Error::Data{} : Error::Data{{kOutsideSource, source}};
}

struct Call {
  using Step = std::function<json::value(Call&)>;
  using Effect = std::function<Step()>;
  struct Wait {
    std::function<bool(const Event&)> is_news;
    Duration at_most;
    Step then;
  };

  Transaction& tx;
  Services& services;
  const Caller& caller;
  ProjectId project;  // empty on a server-wide base
  std::string_view method;

  // After a wait: nobody is there to take the result.
  bool has_left = false;

  // Set by the handler.
  std::optional<Wait> wait;
  Effect effect;
  std::function<void()> catch_up;
  std::string outside_source;    // the result holds outside text, from here
  bool is_unrepeatable = false;  // a retry must not run the effect again, even if its result was lost
  bool is_confidential = false;  // the result is shown once, and stored nowhere

  // For an op that must wait on the outside. Once this step has committed, `outside` runs on a thread of its own,
  // and the step that it returns gives the result, in a new transaction. Write `return call.then(...)`.
  json::value then(Effect outside) {
    effect = std::move(outside);
    return nullptr;
  }
  // For a writing op that waits for an event, without a thread. The step follows the first that is news, or the time's
  // end.
  json::value wait_for(Wait awaited) {
    wait = std::move(awaited);
    return nullptr;
  }
  // For an op whose result stands, but whose reply should wait until the outside has caught up with it.
  void before_reply(std::function<void()> outside) { catch_up = std::move(outside); }
};

}  // namespace karsa
