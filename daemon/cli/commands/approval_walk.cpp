#include "cli/commands/approval_walk.hpp"

#include "cli/commands/cards.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

// The params of karsa/approval/decide, or nothing to leave the card as it is.
using Choice = std::optional<json::object>;

Choice ask_for_answer() {
  const auto answer = ask_line("Your answer (Enter skips, /reject declines):").value_or("");
  if (answer.empty()) return std::nullopt;
  if (answer == "/reject") return json::object{{"decision", "reject"}};
  return json::object{{"decision", "approve"}, {"answer", answer}};
}

Choice ask_whether_checked() {
  if (!ask_yes_or_no("It may or may not have taken effect. Have you checked, so that it can leave this list?", false))
    return std::nullopt;
  return json::object{{"decision", "reject"}};
}

Choice ask_for_edit(JsonView card) {
  print_json(card["frontmatter"]["params"].value());
  const auto typed =
      ask_line(R"(Give the params to replace as a JSON object, {"name": "new value"}; it is then approved once:)")
          .value_or("");
  const auto edit = parse_json(typed, "the edit");
  if (!edit.is_object()) fail(Reason::invalid, "the edit must be a JSON object");
  return json::object{{"decision", "once"}, {"params", edit}};
}

// "Never" has no short form, since `n` is how people say no.
Choice ask_for_decision(JsonView card) {
  const bool has_params = card["frontmatter"]["method"] || card["frontmatter"]["kind"] == "access";
  const auto prompt = joined({takes_always(card) ? "Approve? [o]nce, [a]lways" : "Approve? [y]es", "[r]eject",
                              has_params ? "never, [e]dit" : "", "[s]kip:"});
  const auto typed = to_lower(ask_line(prompt).value_or(""));
  if (is_one_of(typed, {"", "s", "skip"})) return std::nullopt;
  if (is_one_of(typed, {"o", "once", "y", "yes", "approve"})) return json::object{{"decision", "once"}};
  if (takes_always(card) && is_one_of(typed, {"a", "always"})) return json::object{{"decision", "always"}};
  if (is_one_of(typed, {"r", "reject", "n", "no"})) return json::object{{"decision", "reject"}};
  if (typed == "never") return json::object{{"decision", "never"}};
  if (has_params && is_one_of(typed, {"e", "edit"})) return ask_for_edit(card);
  fail(Reason::invalid, "'{}' is not one of the choices", typed);
}

bool settle(Invocation& invocation, JsonView card) {
  for (;;) {
    try {
      auto choice = went_wrong(card)    ? ask_whether_checked()
                    : is_question(card) ? ask_for_answer()
                                        : ask_for_decision(card);
      if (!choice) return true;
      (*choice)["id"] = card["id"].value();
      const auto decided = invocation.call("karsa/approval/decide", *choice);
      say(outcome_of(decided));
      return !went_wrong(decided);
    } catch (const Error& error) {
      warn(error.what());
      if (error.reason() != Reason::invalid) return false;
    }
  }
}

}  // namespace

bool walk_through(Invocation& invocation, const json::array& cards) {
  bool all_well = true;
  for (const JsonView card : cards) {
    write_raw(stdout, framed_card(card, "", stdout) + "\n");
    all_well = settle(invocation, card) && all_well;
  }
  return all_well;
}

}  // namespace karsa::cli
