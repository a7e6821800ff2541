// The daemon's log: the journal under systemd, else standard error. Never give it a secret or a message body.
#pragma once

#include <cstdint>
#include <string>

#include "base/ids.hpp"

namespace karsa {

enum class Severity : uint8_t { error = 3, warning = 4, info = 6 };

// Becomes the journal fields KARSA_PROJECT, KARSA_AGENT and KARSA_RUN.
struct LogContext {
  std::string project;
  std::string agent;
  RunId run;
};

void log(Severity severity, std::string_view message, const LogContext& context = {});

}  // namespace karsa
