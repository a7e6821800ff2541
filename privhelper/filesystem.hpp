// What a sandbox sees. Both run inside its own mount namespace.
#pragma once

#include "privhelper/instance.hpp"
#include "privhelper/protocol.hpp"

namespace karsa::helper {

// Swaps the host's root for a fresh one that holds the system, Karsa's programs, /dev, /proc and /tmp.
void enter_fresh_root(const Instance& instance);
// Mounts each folder's copy, then closes the ways out that lie inside people's folders.
void add_folders(const std::vector<Folder>& folders, std::span<const Fd> copies);

}  // namespace karsa::helper
