// The folder under snapshot. Agents change it at any time, so no path is resolved through a link.
#pragma once

#include <fcntl.h>

#include "base/fd.hpp"
#include "base/files.hpp"

namespace karsa::snapshots {

class Folder {
 public:
  explicit Folder(const fs::path& path);

  const fs::path& path() const { return path_; }
  // For the calls that end in `at`. Empty, with errno set, if a name on the way is missing or no folder.
  Fd open(std::string_view below) const;

 private:
  fs::path path_;
  Fd top_;
};

}  // namespace karsa::snapshots
