#include "runtime/browser_leash.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "features/browser/outing.hpp"

namespace karsa {
namespace {

// A page can name any number of hosts.
constexpr size_t kMaxNotedHosts = 200;

void count(std::map<std::string, int64_t>& times, const std::string& host) {
  if (times.size() < kMaxNotedHosts || times.contains(host)) ++times[host];
}

}  // namespace

void BrowserLeash::let_out(Door& door, std::shared_ptr<Outing> outing) {
  present_ = std::move(outing);
  auto network = present_->network;
  if (present_->is_narrowed_by_mark) std::ranges::copy(drawn_on_, std::back_inserter(network.familiar));
  door.admit({.network = std::move(network), .observer = this});
}

void BrowserLeash::call_back(Door& door) {
  if (!present_) return;
  door.shut();
  const std::lock_guard lock(mutex_);
  last_ = std::exchange(present_, nullptr);
  if (last_->reached.empty() && last_->blocked.empty()) return;
  context_.store.write([outing = last_](Transaction& tx) { record_outing(tx, *outing); },
                       [](const std::exception_ptr& failure) {
                         if (!failure) return;
                         log(Severity::error,
                             fmt::format("a browser's hosts could not be recorded: {}", to_error(failure).what()));
                       });
}

bool BrowserLeash::is_awaited() const {
  const std::lock_guard lock(mutex_);
  bool waits = false;
  if (last_) context_.store.read_here([&](Transaction& tx) { waits = waits_for_a_person(tx, *last_); });
  return waits;
}

void BrowserLeash::connected(const Destination& destination) {
  count(present_->reached, destination.text());
  if (present_->network.mode == NetworkMode::open && drawn_on_.size() < kMaxNotedHosts &&
      !std::ranges::contains(drawn_on_, destination))
    drawn_on_.push_back(destination);
}

void BrowserLeash::blocked(const Block& block) { count(present_->blocked, block.host); }

}  // namespace karsa
