// All that the runtime needs to carry out a run, read from the store when the run starts.
#pragma once

#include "features/agents/rights.hpp"
#include "features/apps/config.hpp"
#include "features/runs/runs.hpp"
#include "features/services.hpp"

namespace karsa {

struct Toolchain {
  SharedFolder folder;
  std::string bin;
  bool operator==(const Toolchain&) const = default;
};

// Who a sandbox is for, and what it may reach.
struct Placement {
  ProjectId project;
  UserId agent;
  ChatId chat;
  std::optional<SharedFolder> project_folder;
  std::vector<SharedFolder> folders;
  std::vector<Toolchain> toolchains;
  NetworkPolicy network;
  AgentLimits limits;
  bool operator==(const Placement&) const = default;
};

// A warm harness serves the next turn only if this has stayed the same.
struct HarnessPlan {
  Placement placement;
  std::string app;
  std::string wake;
  const Manifest* manifest = nullptr;
  AppConfig config;
  SecretId key;
  int64_t key_revision = 0;
  std::string instructions;
  bool operator==(const HarnessPlan&) const = default;
};

// The messages that a run takes, and the text that its harness gets for them.
struct Prompt {
  std::vector<MessageId> messages;
  std::string text;
};

struct TurnPlan {
  HarnessPlan harness;
  std::string session;  // empty for a new conversation
  Prompt prompt;
};

Placement plan_placement(Database& db, const UserId& agent, const ChatId& chat);
// These throw, with the cause and the fix, if the agent cannot take a turn.
HarnessPlan plan_harness(Database& db, const Catalog& catalog, const Document& agent, const ChatId& chat);
TurnPlan plan_turn(Database& db, const Catalog& catalog, const RunId& id);
// Messages that have arrived for a turn under way, apart from those that it has.
Prompt plan_steering(Database& db, const Placement& placement, const std::vector<MessageId>& taken);

// "[karsa from=@ann id=msg_… kind=ask] text". The text cannot forge another such header, and never stands
// first, where a harness would take /x as a command of its own.
std::string envelope(std::string_view sender, std::string_view id, std::string_view text);

}  // namespace karsa
