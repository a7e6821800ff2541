#include "features/approvals/warden.hpp"

#include "base/digest.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/agents/people.hpp"
#include "features/agents/reach.hpp"
#include "features/approvals/access.hpp"
#include "features/approvals/approvals.hpp"
#include "features/audit/audit.hpp"
#include "features/automation/fns.hpp"
#include "features/guests/grants.hpp"
#include "features/guests/scopes.hpp"
#include "features/notifications/notifications.hpp"
#include "features/runs/runs.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxProposalBytes = size_t{256} * 1024;

// A fn is code, and means it when it does a thing twice. Two secrets may differ in their values alone, which are not
// in the key. A server's tool that is classed `change` still acts outside Karsa. So does a browser, but there the same
// click twice is meant.
bool is_replayed(const Attempt& attempt, const Document& run) {
  const auto least = attempt.op.name == "karsa/tool/call" ? ActionClass::change : ActionClass::send;
  return !run["fn_id"] && !attempt.request.params.contains("value") &&
         (attempt.action.kind >= least || attempt.op.name.ends_with("/create"));
}

void enter_in_ledger(Call& call, Attempt& attempt, const Document& run) {
  if (attempt.op.mode == Mode::read) return;
  call.tx.db.execute("INSERT OR REPLACE INTO ledger VALUES (?, ?, NULL)", {run.id, attempt.key});
  attempt.keeps_result = is_replayed(attempt, run);
}

void admit_approved(Call& call, Attempt& attempt, const Document& card) {
  if (card["destination"] != attempt.action.destination)
    fail(Reason::conflict, "the call would now go somewhere else than its card said");
  // The run that asked may still be going, and ask again.
  if (const auto run = find_document(call.tx.db, call.caller.run.str()); run && is_running(*run))
    enter_in_ledger(call, attempt, *run);
}

std::optional<json::value> earlier_result(Call& call, const Attempt& attempt) {
  auto rows = call.tx.db.query("SELECT result FROM ledger WHERE run = ? AND key = ?", {call.caller.run, attempt.key});
  if (!rows.next()) return std::nullopt;
  if (rows.text(0).empty())
    fail(Reason::uncertain,
         "this run has made the same call before, and its outcome is not known; check before you try anything like it");
  if (attempt.op.assess) call.outside_source = "the service that the call went to";
  auto result = parse_json_or_null(rows.text(0));
  if (result.is_object())
    result.as_object()["_note"] =
        "This run has made the same call before. This is its result; nothing was done a second time.";
  return result;
}

// A call that would fail anyway is not put before a person.
[[noreturn]] void propose(const Call& call, const Attempt& attempt, ApprovalKind kind, const std::string& why) {
  if (attempt.op.mode == Mode::write) {
    Call trial{call.tx, call.services, call.caller, call.project, call.method};
    call.tx.attempt([&] {
      attempt.op.run(trial, attempt.request.params);
      return false;
    });
  }
  throw Proposal(kind, why);
}

void apply_policy(Call& call, Attempt& attempt, const Document& run) {
  auto& db = call.tx.db;
  const auto& [kind, destination] = attempt.action;
  if (attempt.op.access == Access::agents) return;
  if (attempt.op.access == Access::consent) propose(call, attempt, ApprovalKind::consent, "Only a person may do this.");
  auto ruling = kind == ActionClass::send && call.tx.cause.outside ? Ruling::ask : Ruling::run;
  for (const auto& party : parties_of(db, get_document(db, call.caller.user.str()), call.tx.cause)) {
    ruling = std::max(ruling, ruling_of(party, kind));
    attempt.tells_owner = attempt.tells_owner || ruling_of(party, kind) == Ruling::log;
  }
  if (kind >= ActionClass::send) require_not_ruled_out(db, run, call.method, destination);
  // If a new rule or policy let it through, its card would do it a second time.
  const bool waits =
      kind == ActionClass::send && !run["fn_id"] && is_on_a_card(db, run, call.method, attempt.request.params);
  if (!waits && ruling != Ruling::ask) return;
  if (!waits && kind == ActionClass::send && use_rule(call.tx, run, call.method, destination)) return;
  propose(call, attempt, ApprovalKind::action, fmt::format("Its class is `{}`.", name_of(kind)));
}

Document raise_for(Call& call, const Attempt& attempt, const Proposal& proposal) {
  const auto run = get_document(call.tx.db, call.caller.run.str());
  if (!is_running(run)) fail(Reason::forbidden, "this run has ended");
  if (proposal.kind == ApprovalKind::access) return ask_for_access(call.tx, run, proposal.access);
  const auto& params = attempt.request.params;
  const auto& destination = attempt.action.destination;
  if (params.contains("value") || attempt.op.mode == Mode::session)
    fail(Reason::forbidden,
         "this call needs a person's approval, and cannot be stored for one; ask a person to make it");
  if (json::serialize(params).size() > kMaxProposalBytes)
    fail(Reason::too_large, "a call that waits for approval has at most 256 KiB of params; split it");
  require_not_ruled_out(call.tx.db, run, call.method, destination);
  std::string details = proposal.what();
  if (proposal.kind == ApprovalKind::consent) details += " It will be done in the name of whoever approves.";
  if (call.method != attempt.op.name) details += "\nThe collection:\n" + set_off(split(call.method, '/').at(1));
  auto card = card_for_call(proposal.kind, call.method, attempt.action, params, details);
  if (call.method != attempt.op.name) card.wish = fmt::format("wants to call {}", attempt.op.name);
  return raise_card(call.tx, run, std::move(card));
}

// A refusal can come before the project is known.
ProjectId project_on_record(const Call& call, const std::string& named) {
  const auto project =
      call.project ? std::nullopt : resolve_document(call.tx.db, projects_of(call.caller), named.empty() ? "-" : named);
  return project ? ProjectId(project->id) : call.project;
}

void audit(Call& call, const Attempt& attempt, std::string result, const std::string& card = "") {
  const auto& caller = call.caller;
  append_audit(call.tx, caller.is_guest ? project_on_record(call, attempt.request.project) : caller.project,
               caller.user, caller.run,
               {.kind = caller.approval ? AuditKind::execution : AuditKind::call,
                .action_class = attempt.action.kind,
                .action = one_line(call.method, 100),
                .detail = std::string(
                    trim(fmt::format("{}{} {} {}", caller.approval, card, attempt.key, attempt.action.destination))),
                .result = std::move(result)});
}

// An error that quotes outside text reaches the agent as a result does, and not as Karsa's own words.
Closing closing_for(const Error& error, bool is_uncertain) {
  const bool is_outside = error.data().contains(kOutsideSource);
  return {is_uncertain ? ApprovalStatus::uncertain : ApprovalStatus::failed,
          fmt::format("It was approved, but {}: {}", is_uncertain ? "it may or may not have taken effect" : "it failed",
                      is_outside ? "its error quotes outside text." : error.what()),
          is_outside ? error.what() : "", is_outside};
}

bool holds(JsonView result, const std::function<bool(JsonView)>& test) {
  return test(result) || test(result["frontmatter"]) ||
         std::ranges::any_of(result.items(), [&](JsonView item) { return test(item) || test(item["frontmatter"]); });
}

// Sets the answer's source, and returns whether it gives the outside mark.
bool judge_text(const Call& call, const Attempt& attempt, Answer& answer) {
  if (!answer.foreign_source.empty()) return true;
  const bool is_read = attempt.op.mode == Mode::read;
  if ((is_read || !call.tx.cause.outside) &&
      holds(answer.result, [](JsonView fields) { return fields["_outside"].is_true(); })) {
    answer.foreign_source = "documents that were written from outside text";
    return true;
  }
  const auto is_anothers = [&, &own = call.caller.user.str()](JsonView fields) {
    return (fields["_answers"] && fields["_created_by"] != own) ||
           std::ranges::any_of(fields["_authors"].items(), [&](JsonView author) { return author != own; });
  };
  // A document that a write gives back is the one that the caller wrote.
  if ((is_read || !JsonView(answer.result)["frontmatter"]) && holds(answer.result, is_anothers))
    answer.foreign_source = "other agents, at least in part";
  return false;
}

}  // namespace

void PolicyWarden::require_standing(Transaction& tx, const Caller& caller) {
  if (caller.is_guest) require_live_grant(tx, caller);
}

Cause PolicyWarden::cause_of(Database& db, const Caller& caller) {
  if (caller.is_guest) return cause_of_guest(db, caller);
  if (caller.is_person()) return {.person = caller.user};
  const auto asker = find_document(db, caller.approval ? caller.approval.str() : caller.run.str());
  if (!asker) return {};
  auto cause = consequence_of(*asker);
  cause.run = caller.run;
  // A person's fn adds no bounds of its own to the work that it hands on.
  if (caller.user != fn_user_of(caller.project)) cause.add_author(caller.user);
  return cause;
}

void PolicyWarden::permit(Call& call, const Op& op) {
  if (call.caller.is_guest) return require_scope(call);
  if (call.caller.approval) return;
  if (const auto run = get_document(call.tx.db, call.caller.run.str()); run["fn_id"])
    require_permission(get_document(call.tx.db, run["fn_id"].text()), op, call.method);
}

std::optional<json::value> PolicyWarden::admit(Call& call, Attempt& attempt) {
  if (call.caller.is_guest) return std::nullopt;
  auto params = attempt.request.params;
  params.erase("value");
  attempt.key = sha256(fmt::format("{} {}", call.method, canonical_json(params)));
  const auto asker =
      get_document(call.tx.db, call.caller.approval ? call.caller.approval.str() : call.caller.run.str());
  if (attempt.op.assess) attempt.action = attempt.op.assess(call, attempt.request.params);
  attempt.action.kind = std::max(attempt.action.kind, attempt.op.floor);
  if (call.caller.approval) {
    admit_approved(call, attempt, asker);
    return std::nullopt;
  }
  if (auto earlier = is_replayed(attempt, asker) ? earlier_result(call, attempt) : std::nullopt) {
    attempt.is_repeat = true;
    return earlier;
  }
  apply_policy(call, attempt, asker);
  enter_in_ledger(call, attempt, asker);
  return std::nullopt;
}

void PolicyWarden::going_outside(Call& call, const Attempt& attempt) {
  if (attempt.action.kind >= ActionClass::send) audit(call, attempt, "begun");
  if (!call.caller.approval) return;
  auto card = get_document(call.tx.db, call.caller.approval.str());
  card.frontmatter["_begun"] = true;
  save_document(call.tx, card);
}

void PolicyWarden::conclude(Call& call, const Attempt& attempt, Answer& answer) {
  auto& db = call.tx.db;
  // A waiting guest reads all day, and the channel shows how far.
  if (!call.caller.is_guest || !is_one_of(call.method, {"karsa/channel/read", "karsa/channel/status"}))
    audit(call, attempt, attempt.is_repeat ? "repeat" : "ok");
  if (call.caller.is_guest) return;
  const bool is_outside = judge_text(call, attempt, answer);
  const auto result =
      call.is_confidential || !(attempt.keeps_result || call.caller.approval) ? "" : json::serialize(answer.result);
  if (attempt.keeps_result)
    db.execute("UPDATE ledger SET result = ? WHERE run = ? AND key = ?",
               {result.empty() ? "{}" : result, call.caller.run, attempt.key});
  if (call.caller.approval) {
    const auto card = get_document(db, call.caller.approval.str());
    const auto text = fmt::format("{} approved{}, and Karsa has carried out {}.{}",
                                  handle_of(db, card["decided_by"].text()), card["edited"] ? " it with an edit" : "",
                                  attempt.op.name, call.is_confidential ? " Its result was shown to them alone." : "");
    return close_card(call.tx, card, {ApprovalStatus::done, text, result, is_outside});
  }
  if (is_outside) mark_run(call.tx, call.caller.run, answer.foreign_source);
  if (!attempt.tells_owner) return;
  notify(call.tx, {.person = owner_of(db, call.project),
                   .project = call.project,
                   .title = fmt::format("{} called {}", handle_of(db, call.caller.user.str()), attempt.op.name),
                   .body = attempt.action.destination,
                   .link = link_to(get_document(db, call.caller.run.str())),
                   .urgency = Urgency::low,
                   .is_outside = call.tx.cause.outside});
}

Error PolicyWarden::refuse(Call& call, const Attempt& attempt, const std::exception_ptr& thrown) {
  auto error = to_error(thrown);
  std::string card;
  try {
    if (!call.caller.approval) std::rethrow_exception(thrown);
  } catch (const Proposal& proposal) {
    try {
      if (call.caller.is_guest)
        fail(Reason::forbidden, "this would need a person's approval, which a guest cannot ask for. {}",
             proposal.what());
      if (!attempt.completed_from.empty()) mark_run(call.tx, call.caller.run, attempt.completed_from);
      const auto raised = raise_for(call, attempt, proposal);
      card = raised.id;
      error = Error(Reason::approval_pending, nothing_happened_yet(raised), {{"approval_id", card}});
    } catch (const Error& refusal) {
      if (!call.tx.db.in_transaction()) throw;
      error = refusal;
    }
  } catch (const std::exception&) {
    if (error.data().contains(kOutsideSource) && find_document(call.tx.db, call.caller.run.str()))
      mark_run(call.tx, call.caller.run, error.data().at(kOutsideSource));
  }
  // Once its effect has returned, whatever fails afterwards does not undo that.
  const bool is_uncertain =
      error.reason() == Reason::uncertain || (attempt.has_acted && error.reason() != Reason::fn_failed);
  audit(call, attempt, std::string(is_uncertain ? name_of(Reason::uncertain) : name_of(error.reason())), card);
  if (attempt.has_begun && !is_uncertain)
    call.tx.db.execute("DELETE FROM ledger WHERE run = ? AND key = ?", {call.caller.run, attempt.key});
  if (const auto approved = find_document(call.tx.db, call.caller.approval.str()))
    close_card(call.tx, *approved, closing_for(error, is_uncertain));
  return error;
}

}  // namespace karsa
