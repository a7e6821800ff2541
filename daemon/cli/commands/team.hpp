#pragma once

#include "cli/commands/commands.hpp"

namespace karsa::cli {

// The words of the argument TEXT, joined; a lone `-` reads standard input.
std::string text_given(const Invocation& invocation);
// For a message that was sent: its id, and who was woken.
int report_sent(Invocation& invocation, const json::value& message);

}  // namespace karsa::cli
