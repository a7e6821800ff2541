// The administrator's settings, from karsa.conf: one NAME = VALUE a line.
#pragma once

#include "base/files.hpp"
#include "base/time.hpp"

namespace karsa {

struct Settings {
  Duration idle_time = std::chrono::minutes(10);
  uint64_t min_free_memory_mb = 512;
  std::string npm_registry;
  std::string ca_file;
};

Settings parse_settings(std::string_view text);
// The defaults, if the file is absent.
Settings load_settings(const fs::path& file);

}  // namespace karsa
