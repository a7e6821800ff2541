#include "runtime/drivers/driver.hpp"

namespace karsa {

std::unique_ptr<Driver> make_driver(const DriverSetup& setup, DriverEvents& events) {
  switch (setup.plan.manifest->harness) {
    case Harness::claude_code: return make_claude_code_driver(setup, events);
    case Harness::codex: return make_codex_driver(setup, events);
    case Harness::opencode: return make_opencode_driver(setup, events);
    case Harness::acp: return make_acp_driver(setup, events);
    case Harness::node:
    case Harness::script: return make_fn_driver(setup, events);
    case Harness::none:
    case Harness::shell:
    case Harness::command: break;
  }
  return make_plain_driver(setup, events);
}

}  // namespace karsa
