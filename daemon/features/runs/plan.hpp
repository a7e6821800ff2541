// All that the runtime needs to carry out a run, read from the store when the run starts.
#pragma once

#include "features/agents/reach.hpp"
#include "features/apps/config.hpp"
#include "features/runs/runs.hpp"
#include "features/services.hpp"
#include "features/usage/prices.hpp"

namespace karsa {

struct Toolchain {
  SharedFolder folder;
  std::string bin;
  bool operator==(const Toolchain&) const = default;
};

struct Workspace {
  WorkspaceId id;
  std::string name;
  // Inside a sandbox.
  std::string path() const { return "/workspace/" + name; }
  bool operator==(const Workspace&) const = default;
};

// Who a sandbox is for, and what it may reach.
struct Placement {
  ProjectId project;
  UserId agent;
  ChatId chat;
  std::string thread;  // the chat, the task or the fn
  std::vector<UserId> authors;
  bool is_marked = false;
  std::optional<Workspace> workspace;  // it takes the place of the project's folder
  std::optional<SharedFolder> project_folder;
  Reach reach;
  std::vector<Toolchain> toolchains;
  AgentLimits limits;

  // Where its commands start.
  std::string directory() const {
    return workspace        ? workspace->path()
           : project_folder ? project_folder->path
           : is_for_a_fn()  ? "/tmp"
                            : "/agent/context";
  }
  bool is_for_a_task() const { return thread.starts_with("task_"); }
  bool is_for_a_fn() const { return thread.starts_with("fn_"); }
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
  std::map<std::string, SecretId> fn_keys;  // by variable, for a fn of an app's
  int64_t revision = 0;                     // of a fn and its keys, or of a login
  std::string instructions;                 // or the fn's code

  bool lacks_login() const { return config.auth == Auth::login && revision == 0; }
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
  std::optional<Price> price;
};

std::vector<Toolchain> toolchains_of(Database& db, const Document& project);
// Only who it is for; `plan_placement` adds the rest.
Placement standing_of(const Document& run);
Placement plan_placement(Database& db, const Placement& standing);

void require_enabled(const Document& app);
// The model that matches the plan's pattern and that a run on its app has used last; empty if there is none.
std::string last_model_of(Database& db, const HarnessPlan& plan);

// These throw, with the cause and the fix, if the agent cannot take a turn.
HarnessPlan plan_harness(Database& db, const Catalog& catalog, const Placement& standing);
TurnPlan plan_turn(Database& db, const Catalog& catalog, const RunId& id);
// Without the code, which only a launch needs.
HarnessPlan plan_fn(Database& db, const Catalog& catalog, const Document& run);
std::string code_of(Database& db, const HarnessPlan& plan);

// People's messages that have arrived for a turn under way, apart from those that it has.
Prompt plan_steering(Database& db, const Placement& placement, const std::vector<MessageId>& taken);

}  // namespace karsa
