#include "runtime/harness_supply.hpp"

namespace karsa {

void HarnessSupply::launch(const Context& context, HarnessPlan plan, std::string session,
                           std::function<void(std::shared_ptr<LiveHarness>, const std::string&)> then) const {
  warm.relieve_memory();
  launching.run([supply = *this, &loop = context.loop,
                 harness = std::make_shared<LiveHarness>(context, std::move(plan), std::move(session)),
                 then = std::move(then)]() mutable {
    std::string failure;
    try {
      harness->launch(supply.tools, supply.keyring);
    } catch (const std::exception& error) {
      failure = fmt::format("could not start: {}", error.what());
    }
    // Both are moved along, because only the loop's thread may destroy them.
    loop.post([then = std::exchange(then, nullptr), harness = std::move(harness), failure] {
      then(failure.empty() ? harness : nullptr, failure);
    });
  });
}

}  // namespace karsa
