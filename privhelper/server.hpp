#pragma once

#include "privhelper/instance.hpp"

namespace karsa::helper {

// Answers the daemon's requests on a listening socket, for ever.
[[noreturn]] void serve(const Instance& instance, int listener);

}  // namespace karsa::helper
