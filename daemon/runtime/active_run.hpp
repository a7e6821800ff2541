#pragma once

#include "features/runs/plan.hpp"
#include "features/runs/runs.hpp"

namespace karsa {

// A run that the runtime is carrying out. On the loop's thread only.
class ActiveRun {
 public:
  virtual ~ActiveRun() = default;
  // What its sandbox was built for.
  virtual const Placement& placement() const = 0;
  virtual void change_policy(const NetworkPolicy& network) = 0;
  // Takes the messages that have arrived for it, if it can.
  virtual void steer() {}
  // It has got the outside mark.
  virtual void marked() {}
  // A secret may have come into its project.
  virtual void secrets_changed() {}
  // A request that waited for budget may now fit.
  virtual void budget_freed() {}
  // Ends it and its sandbox now.
  virtual void abort(RunStatus status, const std::string& reason) = 0;
};

}  // namespace karsa
