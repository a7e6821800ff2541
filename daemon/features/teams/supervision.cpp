#include "features/teams/supervision.hpp"

#include "features/agents/agents.hpp"
#include "features/approvals/approvals.hpp"
#include "features/automation/fns.hpp"
#include "features/collections/defaults.hpp"
#include "features/guards/credentials.hpp"
#include "features/teams/destructive.hpp"
#include "features/teams/places.hpp"
#include "features/workspaces/workspaces.hpp"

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
  if (!call.caller.is_person()) refuse_credentials(text);
  if ((!call.caller.run && !call.caller.is_guest) || (!to.users.empty() && std::ranges::none_of(to.users, is_agent)))
    return;
  const auto relay =
      call.caller.is_guest || to.channel || to.place == workspace_of_caller(call)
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
  if (letter.kind == MessageKind::ask && !letter.is_broadcast && runs_commands(call.tx.db, to.users.at(0)))
    require_leave_to_work_in(call, to.place);
  return as_sent(call.tx.db, send_letter(call.tx, sender_of(call), to, std::move(letter)));
}

void supervise_task(const Call& call, const Document& before, const Document& task) {
  if ((!call.caller.run && !call.caller.is_guest) || call.caller.user == fn_user_of(call.project)) return;
  const auto changed = [&](const char* field) { return differs(before, task, field); };
  if (before.body == task.body &&
      std::ranges::none_of(std::array{"title", "check", "assignee_id", "workspace"}, changed))
    return;
  auto& db = call.tx.db;
  const auto assignee = task["assignee_id"] ? users().find(call, task["assignee_id"].text())
                                            : find_document(db, holder_of(db, call.project, kDefaultWorker).str());
  const auto place = task["workspace"] ? workspace_to_be(call, task["workspace"].text())
                                       : WorkspaceId(assignee ? (*assignee)["workspace_id"].text() : "");
  const bool is_own = assignee && assignee->id == call.caller.user.str();
  if (!is_own) {
    supervise(call, {call.project, assignee ? std::vector{*assignee} : std::vector<Document>{}, place},
              fmt::format("{}\n{}\n{}", task["title"].text(), task.body, task["check"].text()));
  }
  if (is_own || task["check"] || (assignee && runs_commands(db, *assignee))) require_leave_to_work_in(call, place);
}

void require_leave_to_work_in(const Call& call, const WorkspaceId& place) {
  const auto own = workspace_of_caller(call);
  if (is_vetted(call) || !own || place == own) return;
  const auto workspace = find_document(call.tx.db, place.str());
  if (place && (!workspace || workspace->creator() == call.caller.user)) return;
  throw Proposal(ApprovalKind::action,
                 fmt::format("It works in {}, and this reaches into {}.", workspace_name(call.tx.db, own),
                             workspace ? workspace->slug() : "the project's folder"));
}

void supervise_answer(const Call& call, const Debt& debt, std::string_view text) {
  if (!call.caller.is_person()) refuse_credentials(text);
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
