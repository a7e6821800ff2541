// Starting and stopping an instance, through systemd where it runs the installed one.
#pragma once

#include "base/json.hpp"
#include "cli/instance/supervisor.hpp"

namespace karsa::cli {

// Returns its status once it is ready.
json::value start_instance(const Layout& layout, Presence presence);
// Returns whether it was running.
bool stop_instance(const Layout& layout);

}  // namespace karsa::cli
