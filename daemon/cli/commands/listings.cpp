#include "cli/commands/listings.hpp"

#include <fmt/format.h>

#include "base/printable.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {

std::string listed(std::string_view heading, JsonView listing) {
  constexpr size_t kLongestPath = 500;
  const auto first = listing["first"].items();
  if (first.empty()) return "";
  auto text = fmt::format("{}:\n", heading);
  for (const JsonView item : first) {
    const auto line = item["path"] ? fmt::format("{} {}", item["status"].text(), item["path"].text()) : item.string();
    text += fmt::format("  {}\n", one_line(line, kLongestPath));
  }
  const auto more = listing["count"].integer() - std::ssize(first);
  return more > 0 ? fmt::format("{}  and {} more\n", text, more) : text;
}

std::string listed_changes(JsonView result) {
  return listed(counted(result["files"]["count"].integer(), "file") + " changed", result["files"]) +
         listed("These run by themselves; read them before you open or push the branch", result["self_running"]);
}

}  // namespace karsa::cli
