// What the runtime has learnt about a run since it last wrote to the store.
#pragma once

#include <map>
#include "features/runs/runs.hpp"
#include "features/usage/prices.hpp"

namespace karsa {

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

struct FailedLogin {
  std::string base_url;
  int64_t number = 0;
};

struct RunReport {
  std::vector<TranscriptEntry> entries;
  std::string activity;  // for the progress line
  Tokens tokens;         // on top of those reported before
  std::string model;
  std::optional<Price> price;
  int64_t context_tokens = 0;
  std::map<int64_t, Tokens> settled;           // model requests that have ended, each with all that it used
  std::map<std::string, int64_t> connections;  // by host and port
  std::map<std::string, int64_t> blocked;
  std::vector<std::string> wanted_hosts;  // blocked, where a person can be asked
  std::optional<std::pair<SecretId, Time>> key_rests;
  std::optional<FailedLogin> failed_login;
  std::optional<HarnessSession> session;
  std::vector<MessageId> steering;   // messages that the run has taken since it began
  std::vector<std::string> notices;  // for the chat
  json::object changes;
  std::string warning;  // about what it did to its folder
};

void record_report(Transaction& tx, const RunId& id, const RunReport& report);

}  // namespace karsa
