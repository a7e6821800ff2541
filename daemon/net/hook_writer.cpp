#include "net/hook_writer.hpp"

#include "features/automation/webhooks.hpp"

namespace karsa {

void HookWriter::add(Arrival arrival) {
  {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(arrival));
    if (waiting_.size() > 1) return;
  }
  const auto batch = std::make_shared<std::vector<Arrival>>();
  const auto record = [this, batch](Transaction& tx) {
    *batch = take_waiting();
    for (auto& one : *batch)
      one.refusal = record_webhook(tx, one.ingress, one.delivery, std::move(one.payload), most_bytes_);
  };
  store_.write(record, [this, batch](const std::exception_ptr& failure) {
    // A commit can fail before its work has begun.
    if (batch->empty()) *batch = take_waiting();
    for (const auto& one : *batch) one.done(failure ? to_error(failure) : one.refusal);
  });
}

std::vector<HookWriter::Arrival> HookWriter::take_waiting() {
  const std::lock_guard lock(mutex_);
  return std::exchange(waiting_, {});
}

}  // namespace karsa
