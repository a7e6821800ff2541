// Stores the webhooks that arrive during one commit as one write of the next, which spares each a savepoint.
#pragma once

#include <mutex>

#include "base/error.hpp"
#include "store/documents.hpp"
#include "store/store.hpp"

namespace karsa {

class HookWriter {
 public:
  // `done` runs on the writer's thread, after the commit.
  struct Arrival {
    const Document& ingress;
    std::string_view delivery;
    json::object payload;
    std::function<void(std::optional<Error>)> done;
    std::optional<Error> refusal;
  };

  HookWriter(Store& store, int64_t most_bytes) : store_(store), most_bytes_(most_bytes) {}

  void add(Arrival arrival);

 private:
  std::vector<Arrival> take_waiting();

  Store& store_;
  int64_t most_bytes_;
  std::mutex mutex_;
  std::vector<Arrival> waiting_;
};

}  // namespace karsa
