// Decides when a provider's failures end a turn, and says what to do about them. Left alone, a CLI may retry
// a wrong key for minutes and an unreachable provider for ever.
#pragma once

#include "features/runs/plan.hpp"
#include "runtime/gateway.hpp"

namespace karsa {

class ProviderWatch {
 public:
  void succeeded() { faults_in_a_row_ = 0; }
  // Returns whether to give up.
  bool failed(const ProviderFault& fault, Auth auth);
  // Whether the provider took the last request for one from a stranger.
  bool is_unknown_there() const { return faults_in_a_row_ > 0 && last_.status == 401; }
  // When the key will work again, if the last request met a limit that is not worth waiting out in the turn.
  std::optional<Time> rests_until(Time now) const;
  // The cause and the fix, if the last request failed.
  std::optional<std::string> explain(const HarnessPlan& plan) const;

 private:
  ProviderFault last_{};
  int faults_in_a_row_ = 0;
};

}  // namespace karsa
