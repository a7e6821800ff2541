#pragma once

#include "worker/snapshots/folder.hpp"
#include "worker/snapshots/reversal.hpp"

namespace karsa::snapshots {

// Carries out the steps. One that fails, or whose file has changed since `now`, becomes a conflict.
void carry_out(Reversal& reversal, const Folder& folder, Archive& archive, const Tree& now);

}  // namespace karsa::snapshots
