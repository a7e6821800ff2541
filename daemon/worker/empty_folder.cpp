#include "worker/empty_folder.hpp"

#include <fts.h>
#include <sys/stat.h>

#include <array>

#include "base/fd.hpp"

namespace karsa {

// fts changes directory as it goes, so no depth of nesting makes a path too long.
void empty_folder(const fs::path& folder) {
  std::string root = folder;
  const std::array<char*, 2> roots{root.data(), nullptr};
  const std::unique_ptr<FTS, int (*)(FTS*)> walk(::fts_open(roots.data(), FTS_PHYSICAL, nullptr), ::fts_close);
  check(walk ? 0 : -1, "open " + root);
  while (const FTSENT* entry = ::fts_read(walk.get())) {
    if (entry->fts_info == FTS_D) {
      check(::chmod(entry->fts_accpath, S_IRWXU), std::string("unlock ") + entry->fts_name);
    } else if (entry->fts_level > 0) {
      check(::remove(entry->fts_accpath), std::string("remove ") + entry->fts_name);
    }
  }
}

}  // namespace karsa
