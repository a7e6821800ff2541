#pragma once

#include <string>

#include "base/accounts.hpp"

namespace karsa::helper {

// The one installation that this helper serves. Root chose all of it; nothing comes from the daemon.
struct Instance {
  std::string state;
  std::string settings;
  std::string programs;  // holds bin/ and share/
  Account daemon;
};

}  // namespace karsa::helper
