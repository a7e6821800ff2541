// The settings that root can change while the daemon runs, which cannot write karsa.conf.
#pragma once

#include "api/op.hpp"
#include "base/settings.hpp"

namespace karsa {

void declare_change_ops(Registry& registry);

// A change holds until karsa.conf gives that setting another value than it did then, so the later word wins.
Settings with_changes(Database& db, Settings from_file);

}  // namespace karsa
