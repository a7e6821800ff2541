#pragma once

#include <future>

#include "base/loop.hpp"
#include "base/settings.hpp"
#include "runtime/gateway.hpp"
#include "runtime/state_folders.hpp"
#include "store/store.hpp"

namespace karsa {

// What the parts of the runtime share. It outlives them all.
struct Context {
  const Settings& settings;
  const Catalog& catalog;
  const StateFolders& folders;
  const Launcher& launcher;
  Loop& loop;
  Store& store;
  Gateway& gateway;
  // Sends a passing event to those who follow the project. On the loop's thread only.
  std::function<void(const ProjectId& project, std::string type, json::value payload)> announce;
  // Ready once the stored secrets are known, so that a run's output can be cleared of them.
  std::shared_future<void> secrets_known;
};

}  // namespace karsa
