// Which folders may enter a sandbox. Assumes that the daemon has been taken over.
#pragma once

#include "privhelper/instance.hpp"
#include "privhelper/protocol.hpp"

namespace karsa::helper {

// Such as the one that an app's `cli` names. It stays root's: the agent reads of it what everyone may.
bool is_installed_program(const Folder& folder);
// Opens the folder without following links and judges that descriptor, which is the one to mount.
Fd open_shareable(const Instance& instance, const Folder& folder);

}  // namespace karsa::helper
