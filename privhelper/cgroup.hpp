// A cgroup for each sandbox, where systemd has delegated cgroup v2 to the helper.
#pragma once

#include <filesystem>
#include <memory>

#include "privhelper/protocol.hpp"

namespace karsa::helper {

// Null where there are none. It is removed when dropped, so drop it after its processes have ended.
using Cgroup = std::shared_ptr<const std::filesystem::path>;

Cgroup make_cgroup();
void set_limits(const Cgroup& cgroup, const Limits& limits);
// Moves the calling process in, and returns the files that count how often a limit was reached.
std::vector<Fd> join(const Cgroup& cgroup);

}  // namespace karsa::helper
