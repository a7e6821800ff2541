// Stands in for systemd where there is none, and for instances under --root: it holds the three sockets,
// starts what serves them, and starts it again after a crash.
#pragma once

#include <optional>

#include "base/layout.hpp"

namespace karsa::cli {

enum class Presence : uint8_t { background, foreground };

// In the background, returns once the sockets exist. If one is running already, has it retry a failed helper.
void start_supervised(const Layout& layout, Presence presence);
// Returns whether one was running, after all that it started has ended.
bool stop_supervised(const Layout& layout);

}  // namespace karsa::cli
