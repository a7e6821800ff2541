#include "worker/snapshots/folder.hpp"

#include "base/text.hpp"

namespace karsa::snapshots {

constexpr int kAsFolder = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

Folder::Folder(const fs::path& path) : path_(path), top_(check(::open(path.c_str(), kAsFolder), "open the folder")) {}

// A name at a time, because a sandbox has no openat2.
Fd Folder::open(std::string_view below) const {
  Fd folder(::fcntl(top_.get(), F_DUPFD_CLOEXEC, 0));
  for (const auto name : split(below, '/')) {
    if (folder && !name.empty()) folder = Fd(::openat(folder.get(), std::string(name).c_str(), kAsFolder));
  }
  return folder;
}

}  // namespace karsa::snapshots
