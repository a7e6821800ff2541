// Where runs get their harnesses.
#pragma once

#include "runtime/warm_pool.hpp"

namespace karsa {

struct HarnessSupply {
  WarmPool& warm;
  Workers& launching;
  Tools& tools;
  Keyring& keyring;

  // Calls back on the loop's thread, with the harness or else with why there is none.
  void launch(const Context& context, HarnessPlan plan, std::string session,
              std::function<void(std::shared_ptr<LiveHarness>, const std::string& failure)> then) const;
};

}  // namespace karsa
