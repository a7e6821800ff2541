#include "cli/commands/cards.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands/wording.hpp"
#include "cli/terminal.hpp"

namespace karsa::cli {
namespace {

// The daemon puts this before each line that an agent wrote.
constexpr std::string_view kQuoted = "  | ";

}  // namespace

std::string framed(std::string_view heading, std::string_view text, std::string_view footer, FILE* stream) {
  const auto columns =
      is_terminal(stream) ? std::max<size_t>(terminal_columns(stream), 20) - kQuoted.size() - 3 : SIZE_MAX;
  const auto frame = [&](std::string_view part) { return styled(part, Style::yellow, stream); };
  auto rows = frame(fmt::format("┏━ {}", heading)) + "\n";
  for (const auto line : split(text, '\n')) {
    const auto mark = line.starts_with(kQuoted) ? kQuoted : "";
    for (const auto& row : wrapped(line.substr(mark.size()), columns))
      rows += fmt::format("{} {}{}\n", frame("┃"), mark, row);
  }
  return rows + frame(trim(fmt::format("┗━ {}", footer)));
}

std::string framed_card(JsonView card, std::string_view footer, FILE* stream) {
  const auto fields = card["frontmatter"];
  return framed(
      joined({card["id"].string(), fields["status"].string(), fields["class"].string(), age_of(fields["_created_at"])},
             " · "),
      trim(card["body"].text()), footer, stream);
}

std::string how_to_decide(JsonView card) {
  const auto id = card["id"].text();
  if (card["frontmatter"]["status"] == "uncertain" && went_wrong(card))
    return fmt::format("It may or may not have taken effect. Once you have checked: karsa approvals reject {}", id);
  if (card["frontmatter"]["status"] != "pending") return "";
  if (is_question(card)) return fmt::format("karsa approvals answer {} TEXT", id);
  return fmt::format("karsa approvals approve|reject {}", id);
}

bool is_question(JsonView card) { return card["frontmatter"]["kind"] == "question"; }

bool takes_always(JsonView card) {
  const auto fields = card["frontmatter"];
  return fields["kind"] == "access" || (fields["kind"] == "action" && fields["class"] == "send");
}

std::string outcome_of(JsonView decided) {
  const auto fields = decided["frontmatter"];
  const auto line = one_line(
      fmt::format("{}: {}. {}", decided["id"].text(), fields["status"].text(), fields["outcome"].text()), SIZE_MAX);
  return joined(
      {std::string(trim(line)), decided["result"] ? "Result: " + json::serialize(decided["result"].value()) : ""},
      "\n");
}

bool went_wrong(JsonView decided) {
  const auto fields = decided["frontmatter"];
  return is_one_of(fields["status"].text(), {"failed", "uncertain"}) && !fields["checked_by"];
}

}  // namespace karsa::cli
