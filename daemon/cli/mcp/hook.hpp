// What a harness runs at points of its turn, to be handed the messages that are due there.
#pragma once

#include <functional>

#include "cli/mcp/guest.hpp"

namespace karsa::cli {

// Takes the harness's event from standard input and answers on standard output. Whatever goes wrong, it stays silent:
// the messages remain unread. `guest_in` gives the guest of a working folder.
void run_hook(std::string_view client, const std::function<Guest(const fs::path&)>& guest_in) noexcept;

}  // namespace karsa::cli
