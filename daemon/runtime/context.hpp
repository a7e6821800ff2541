#pragma once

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
};

}  // namespace karsa
