// How much of a standing rule has been used.
#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

inline std::string today_of(Invocation& invocation) {
  return JsonView(invocation.call_server("karsa/time/resolve", {{"phrase", "today"}}))["when"].string();
}

// Such as "3 of 20"; nothing for a Never.
inline std::string use_of(JsonView rule, std::string_view today) {
  if (rule["decision"] != "always") return "";
  return fmt::format("{} of {}", rule["day"].text() >= today ? rule["used"].integer() : 0, rule["per_day"].integer());
}

}  // namespace karsa::cli
