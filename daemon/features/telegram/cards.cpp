#include "features/telegram/cards.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/text.hpp"
#include "features/approvals/approvals.hpp"
#include "features/telegram/buttons.hpp"
#include "features/telegram/outbox.hpp"

namespace karsa::telegram {
namespace {

std::vector<Passage> passages_of(std::string_view body) {
  std::vector<Passage> passages;
  for (auto line : split(body, '\n')) {
    const bool is_quoted = line.starts_with(kSetOff);
    if (is_quoted) line.remove_prefix(kSetOff.size());
    if (passages.empty() || passages.back().is_quoted != is_quoted) {
      passages.push_back({std::string(line), is_quoted});
    } else {
      passages.back().text.append("\n").append(line);
    }
  }
  return passages;
}

Letter letter_of(Database& db, const Document& stored) {
  const auto card = unsealed(db, stored);
  const bool is_question = kind_of_card(card) == ApprovalKind::question;
  Letter letter{.heading = fmt::format("{} in {}{}", is_question ? "Question" : "Card",
                                       get_document(db, card.project.str()).slug(),
                                       card["class"] ? ": " + card["class"].string() : ""),
                .passages = passages_of(card.body)};
  const auto reject = button_to_decide("Reject", card, "reject");
  if (is_question) {
    letter.passages.push_back(said("Reply to this message to answer."));
    letter.keyboard = {{reject}};
  } else if (is_cut_short(card) || !fits(letter)) {
    letter.passages.insert(
        letter.passages.begin(),
        said(fmt::format("This card is too long to show in full, so it cannot be approved here. Read "
                         "it with `karsa approvals show {}`.",
                         card.id)));
    letter.keyboard = {{reject}};
  } else if (kind_of_card(card) == ApprovalKind::access) {
    letter.keyboard = {{button_to_decide("Once", card, "once"), button_to_decide("Always", card, "always")},
                       {reject, button_to_decide("Never", card, "never")}};
  } else {
    letter.keyboard = {{button_to_decide("Approve", card, "approve"), reject}};
  }
  return letter;
}

void report_outcome(Transaction& tx, const Pairing& to, JsonView decided) {
  const auto fields = decided["frontmatter"];
  say(tx, to,
      {said(fmt::format("{} is {}.", decided["id"].text(), fields["status"].text())),
       quoted(fields["outcome"].string())});
}

}  // namespace

void send_card(Transaction& tx, const Pairing& to, const Document& card) {
  send_letter(tx, to, letter_of(tx.db, card), card.id);
}

bool is_offered(Database& db, const Document& card, std::string_view data) {
  return std::ranges::any_of(letter_of(db, card).keyboard,
                             [&](const auto& row) { return std::ranges::contains(row, data, &Button::data); });
}

Errand decision_on(const Pairing& pairing, const Document& card, json::object params) {
  merge_patch(params, {{"id", card.id}, {"rev", card["_rev"].value()}});
  // In the phone's own chat, the note that wakes the agent says the same.
  const bool is_told = card["chat_id"] == pairing.chat.str() && is_about_a_run(card);
  return {pairing.id, "karsa/approval/decide", std::move(params), is_told ? Errand::Report() : report_outcome};
}

}  // namespace karsa::telegram
