// Mounts, handled through descriptors so that no path is resolved twice.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>

#include "base/fd.hpp"

namespace karsa::helper {

// An O_PATH descriptor, or an empty one with errno set.
Fd open_without_links(int parent, const std::string& path, uint64_t flags = 0);
struct stat status_of(const Fd& file);

// A detached, private, nosuid copy of a file or folder and the mounts below it.
Fd copy_mount(const Fd& source, uint64_t attributes);
// The same, where the folder's owner and group appear as `agent` and every other id as itself.
Fd copy_mount_for(uid_t agent, const Fd& source, uint64_t attributes, const std::string& name);
void attach(const Fd& copy, const Fd& place);

}  // namespace karsa::helper
