// What the runtime has learnt about a run since it last wrote to the store.
#pragma once

#include "features/runs/runs.hpp"

namespace karsa {

struct Tokens {
  int64_t input = 0;  // without those read from the cache or written to it
  int64_t output = 0;
  int64_t cache_read = 0;
  int64_t cache_write = 0;
  bool operator==(const Tokens&) const = default;

  Tokens operator+(const Tokens& other) const {
    return {input + other.input, output + other.output, cache_read + other.cache_read, cache_write + other.cache_write};
  }
  Tokens operator-(const Tokens& other) const {
    return {input - other.input, output - other.output, cache_read - other.cache_read, cache_write - other.cache_write};
  }
};

struct TranscriptEntry {
  EntryKind kind;
  std::string text;
  Time at;
};

// A harness's own memory of a conversation. It means something only to the runner that made it.
struct HarnessSession {
  std::string wake;
  std::string id;
};

struct RunReport {
  std::vector<TranscriptEntry> entries;
  std::string activity;  // for the progress line
  Tokens tokens;         // on top of those reported before
  std::string model;
  std::vector<std::string> hosts;
  std::optional<HarnessSession> session;
  std::vector<MessageId> steering;   // messages that the run has taken since it began
  std::vector<std::string> notices;  // for the chat
};

void record_report(Transaction& tx, const RunId& id, const RunReport& report);

}  // namespace karsa
