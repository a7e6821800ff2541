#include "cli/commands/rights_text.hpp"

#include <fmt/format.h>

#include "cli/commands/wording.hpp"

namespace karsa::cli {

std::string network_of(JsonView agent) {
  return joined({agent["network"]["mode"].string(), joined(agent["network"]["allow"].strings())});
}

std::string folders_of(JsonView agent) {
  return lines_of(agent["file_access"]["folders"], [](JsonView folder) {
    return folder["path"].string() + (folder["write"].is_true() ? "" : " (read-only)");
  });
}

std::string policy_of(JsonView agent) {
  const auto ruling = [&](std::string_view kind, std::string_view by_default) {
    return agent["policy"][kind] ? agent["policy"][kind].text() : by_default;
  };
  return fmt::format("read={}, change={}, send={}; finance and destroy always ask", ruling("read", "run"),
                     ruling("change", "run"), ruling("send", "ask"));
}

std::string budget_of(JsonView agent) {
  const auto cap = [budget = agent["budget"]](const std::string& span) {
    const auto usd = budget[span + "_usd"];
    const auto tokens = budget[span + "_tokens"];
    const auto amounts =
        joined({usd ? dollars(usd.number()) : "", tokens ? counted(tokens.integer(), "token") : ""}, " or ");
    return amounts.empty() ? "" : fmt::format("{} a {}", amounts, span);
  };
  return joined({cap("run"), cap("day").empty() ? "$25 a day (the default)" : cap("day")});
}

}  // namespace karsa::cli
