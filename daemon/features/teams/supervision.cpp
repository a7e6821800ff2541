#include "features/teams/supervision.hpp"

#include "features/agents/agents.hpp"
#include "features/approvals/approvals.hpp"
#include "features/teams/destructive.hpp"
#include "features/teams/places.hpp"

namespace karsa {
namespace {

constexpr const char* kDestroys = "It seems to tell an agent to destroy something.";

bool is_agent(const Document& user) { return user["kind"] == name_of(UserType::agent); }

bool is_vetted(const Call& call) { return call.caller.is_person() || call.caller.approval; }

bool steers_asker(Database& db, const Debt& debt, std::string_view text) {
  const auto asker = find_document(db, debt.message.creator().str());
  return asker && is_agent(*asker) && tells_to_destroy(text);
}

}  // namespace

void supervise(const Call& call, const Recipients& to, std::string_view text) {
  if (!call.caller.run || (!to.users.empty() && std::ranges::none_of(to.users, is_agent))) return;
  const auto relay =
      to.place == workspace_of_caller(call)
          ? Relay::deliver
          : enum_named<Relay>(get_document(call.tx.db, call.project.str())["relay"].text()).value_or(Relay::deliver);
  if (relay == Relay::refuse)
    fail(Reason::forbidden, "this project's `relay` refuses messages between workspaces; tell a person instead");
  if (is_vetted(call)) return;
  if (tells_to_destroy(text)) throw Proposal(ApprovalKind::message, kDestroys);
  if (relay == Relay::ask)
    throw Proposal(ApprovalKind::message, "It goes to another workspace, and the project's `relay` is `ask`.");
}

json::value send_supervised(Call& call, const Recipients& to, Letter letter) {
  supervise(call, to, letter.text);
  return as_sent(call.tx.db, send_letter(call.tx, sender_of(call), to, std::move(letter)));
}

void supervise_answer(const Call& call, const Debt& debt, std::string_view text) {
  if (!is_vetted(call) && steers_asker(call.tx.db, debt, text)) throw Proposal(ApprovalKind::message, kDestroys);
}

ApprovalId hold_answer(Transaction& tx, const Document& run, const Debt& debt, const std::string& text) {
  if (!steers_asker(tx.db, debt, text)) return {};
  return ApprovalId(raise_card(tx, run,
                               card_for_call(ApprovalKind::message, "karsa/message/reply", {ActionClass::change},
                                             {{"id", debt.message.id}, {"text", text}}, kDestroys))
                        .id);
}

}  // namespace karsa
