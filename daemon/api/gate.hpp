// The one path that every call takes, from any interface: who is calling, may they, was it done before, execute.
#pragma once

#include "api/op.hpp"
#include "base/error.hpp"
#include "store/store.hpp"

namespace karsa {

struct Request {
  Caller caller;
  std::string project;  // as the base names it; empty for none
  std::string method;
  json::object params;
  std::string idempotency_key;
  bool opens_session = false;
};

using Reply = std::variant<json::value, Error>;

class Gate {
 public:
  using Done = std::function<void(Reply)>;

  Gate(const Registry& registry, Store& store, Workers& outside, Services& services)
      : registry_(registry), store_(store), outside_(outside), services_(services) {}

  // `done` runs once, on any thread, and for a write only after its commit.
  void call(Request request, Done done);
  bool knows(std::string_view method) const { return registry_.all().contains(method); }

 private:
  struct Passage;
  void take_step(const std::shared_ptr<Passage>& passage);
  void execute(Passage& passage, Transaction& tx);
  void go_outside(const std::shared_ptr<Passage>& passage);

  const Registry& registry_;
  Store& store_;
  Workers& outside_;
  Services& services_;
};

}  // namespace karsa
