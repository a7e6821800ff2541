// The administrator's settings, from karsa.conf: one NAME = VALUE a line.
#pragma once

#include "base/files.hpp"
#include "base/time.hpp"

namespace karsa {

uint32_t machine_memory_mb();

struct Settings {
  // OpenCode, the largest harness, takes about 700 MB.
  uint32_t max_live_harnesses = std::max(2U, machine_memory_mb() / 1024);
  Duration drain_time = std::chrono::seconds(20);
  Duration idle_time = std::chrono::minutes(10);
  uint64_t min_free_memory_mb = 512;
  std::string npm_registry;
  std::string ca_file;
  // Empty for the default, which differs between the installed instance and a trial.
  std::string ingress_listen;
  std::string public_url;
  Duration keep_events = std::chrono::days(7);
  Duration keep_transcripts = std::chrono::days(30);
  Duration keep_runs = std::chrono::days(90);
  uint32_t max_events_mb = 1024;
  uint32_t max_transcripts_mb = 4096;
};

Settings parse_settings(std::string_view text);
// The defaults, if the file is absent.
Settings load_settings(const fs::path& file);

}  // namespace karsa
