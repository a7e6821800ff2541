#include "cli/commands/chat_cards.hpp"

#include "cli/commands/cards.hpp"
#include "cli/commands/documents.hpp"

namespace karsa::cli {

bool ChatCards::is_command(std::string_view word) {
  return is_one_of(word, {"/approve", "/always", "/reject", "/never", "/answer"});
}

json::array ChatCards::pending() {
  return invocation_.list_all("approval", {{"q", "status = 'pending' and " + equals("chat_id", chat_)}});
}

std::string ChatCards::present_pending(JsonView card) {
  shown_.insert(card["id"].string());
  const auto* choices = is_question(card)    ? "/answer TEXT, or /reject"
                        : takes_always(card) ? "/approve, /always, /reject or /never"
                                             : "/approve or /reject";
  return framed_card(card, choices, stdout);
}

std::string ChatCards::present(JsonView message) {
  const auto id = message["frontmatter"]["_approval_id"].text();
  for (const JsonView card : pending()) {
    if (card["id"] == id) return present_pending(card);
  }
  return framed(id, trim(message["body"].text()), "no longer pending", stdout);
}

std::string ChatCards::decide(std::string_view command, std::string_view rest) {
  const bool answers = command == "/answer";
  if (answers && rest.empty()) fail(Reason::invalid, "Give the answer too: /answer TEXT");
  const bool has_words = answers || (is_one_of(command, {"/reject", "/never"}) && !rest.starts_with("approval_"));
  std::string id(has_words ? "" : rest);
  if (id.empty()) {
    const auto cards = pending();
    const auto latest =
        std::find_if(cards.rbegin(), cards.rend(), [&](JsonView card) { return !answers || is_question(card); });
    if (latest == cards.rend())
      fail(Reason::not_found, "No {} is pending in this chat.", answers ? "question" : "card");
    id = JsonView(*latest)["id"].text();
    // It may be older than the history, or have come a moment ago. Nobody decides what they have not seen.
    if (!shown_.contains(id)) return present_pending(*latest) + "\nNothing was decided: read this card first.";
  }
  const auto decided = invocation_.call("karsa/approval/decide", {{"id", id},
                                                                  {"decision", answers ? "approve" : command.substr(1)},
                                                                  {"answer", text_or_null(has_words ? rest : "")}});
  return invocation_.printed_json(decided) ? ""
                                           : styled(outcome_of(decided), went_wrong(decided) ? Style::red : Style::dim);
}

}  // namespace karsa::cli
