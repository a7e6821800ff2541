#include "features/usage/budgets.hpp"

#include "features/agents/people.hpp"
#include "features/agents/reach.hpp"
#include "features/audit/audit.hpp"
#include "features/notifications/notifications.hpp"
#include "features/runs/ending.hpp"
#include "features/time/alarms.hpp"

namespace karsa {
namespace {

constexpr Cap kDefaultDailyCap{.usd = 25};

// Something that is spent on: a run, or an agent's day.
struct Purse {
  std::string holder;
  std::string day;
  Cap cap;
};

Cap cap_in(JsonView budget, std::string_view usd, std::string_view tokens) {
  return {budget[usd].number(Cap{}.usd), budget[tokens].integer(Cap{}.tokens)};
}

std::string today_in(Transaction& tx, const ProjectId& project) { return zone_of_project(tx.db, project).day(tx.now); }

Amount amount_in(Rows rows) { return rows.next() ? Amount{rows.real(0), rows.integer(1)} : Amount{}; }

Amount spent_from(Database& db, const Purse& purse) {
  return amount_in(db.query("SELECT usd, tokens FROM spend WHERE holder = ? AND day = ?", {purse.holder, purse.day}));
}

// The run's own comes first.
std::vector<Purse> purses_of(Transaction& tx, const Document& run) {
  const auto agent = find_document(tx.db, run["user_id"].text());
  if (!agent) return {};
  // A person is answered after the day's budget is spent, but not without end.
  const bool is_exempt = run["over_budget"].is_true();
  std::vector<Purse> purses{{run.id, "", is_exempt ? kDefaultDailyCap : Cap{}}};
  const auto today = today_in(tx, run.project);
  for (const auto& party : parties_of(tx.db, *agent, cause_of(run))) {
    const auto its = cap_in(party["budget"], "run_usd", "run_tokens");
    purses.front().cap = {std::min(purses.front().cap.usd, its.usd), std::min(purses.front().cap.tokens, its.tokens)};
    purses.push_back({party.id, today, is_exempt ? Cap{} : daily_cap_of(party)});
  }
  return purses;
}

void stop_run(Transaction& tx, const Document& run, const Purse& purse) {
  append_audit(tx, run,
               {.kind = AuditKind::budget, .action = purse.holder, .detail = purse.cap.text(), .result = "stopped"});
  const bool is_own = purse.holder == run.id;
  const auto handle = handle_of(tx.db, is_own ? run["user_id"].text() : purse.holder);
  const auto text = fmt::format("the budget of {} for {} is spent. `karsa agent budget {}` changes it.",
                                purse.cap.text(), is_own ? "one run" : handle + "'s day", handle);
  // A task goes on when there is budget again.
  finish_run(tx, RunId(run.id), {!is_own && run["task_id"] ? RunStatus::interrupted : RunStatus::failed, text, true});
}

void free_reservations(Transaction& tx, int64_t removed) {
  if (removed > 0) tx.announce({}, std::string(kReservationEnded), nullptr);
}

}  // namespace

std::string Cap::text() const {
  if (usd == Cap{}.usd) return fmt::format("{} tokens", tokens);
  return tokens == Cap{}.tokens ? fmt::format("${}", usd) : fmt::format("${} or {} tokens", usd, tokens);
}

Cap daily_cap_of(const Document& agent) {
  const auto budget = agent["budget"];
  return budget["day_usd"] || budget["day_tokens"] ? cap_in(budget, "day_usd", "day_tokens") : kDefaultDailyCap;
}

Amount spent_today(Transaction& tx, const Document& agent) {
  return spent_from(tx.db, {agent.id, today_in(tx, agent.project)});
}

UserId whose_day_is_spent(Transaction& tx, const Document& agent, const Cause& cause) {
  for (const auto& party : parties_of(tx.db, agent, cause)) {
    if (daily_cap_of(party).is_reached_by(spent_today(tx, party))) return UserId(party.id);
  }
  return {};
}

UserId hold_for_budget(Transaction& tx, const Document& agent, const Cause& cause) {
  auto spent = whose_day_is_spent(tx, agent, cause);
  if (!spent || alarm_time(tx.db, AlarmKind::release, spent.str())) return spent;
  set_alarm(tx, AlarmKind::release, spent.str(), zone_of_project(tx.db, agent.project).start_of_day(tx.now, 1));
  const auto whose = get_document(tx.db, spent.str());
  notify(tx, {.person = owner_of(tx.db, agent.project),
              .project = agent.project,
              .title = fmt::format("@{} has spent today's budget of {}", whose.slug(), daily_cap_of(whose).text()),
              .body = fmt::format("Its work waits for tomorrow; it still answers people. `karsa agent budget @{} "
                                  "--day-usd N` raises the budget.",
                                  whose.slug()),
              .link = link_to(whose)});
  return spent;
}

Clearance clear_request(Transaction& tx, const RunId& id, int64_t request, const SecretId& key, const Amount& at_most) {
  const auto run = find_document(tx.db, id.str());
  if (!run || !is_running(*run)) return Clearance::stop;
  const auto purses = purses_of(tx, *run);
  bool must_wait = false;
  for (const auto& purse : purses) {
    const auto spent = spent_from(tx.db, purse);
    if (purse.cap.is_reached_by(spent)) {
      stop_run(tx, *run, purse);
      return Clearance::stop;
    }
    const auto reserved =
        amount_in(tx.db.query("SELECT total(usd), total(tokens) FROM reservation WHERE holder = ?", {purse.holder}));
    must_wait = must_wait || purse.cap.is_reached_by({spent.usd + reserved.usd, spent.tokens + reserved.tokens});
  }
  if (must_wait) return Clearance::wait;
  for (const auto& purse : purses) {
    // In case a provider counts more than the request's size suggests.
    const auto largest = amount_in(tx.db.query(
        "SELECT largest_usd, largest_tokens FROM spend WHERE holder = ? AND day = ?", {purse.holder, purse.day}));
    tx.db.execute(
        "INSERT INTO reservation VALUES (?, ?, ?, ?, ?)",
        {purse.holder, id, request, std::max(at_most.usd, largest.usd), std::max(at_most.tokens, largest.tokens)});
  }
  if (key) append_audit(tx, *run, {.kind = AuditKind::key, .action = key.str(), .detail = (*run)["model"].string()});
  return Clearance::go;
}

void charge(Transaction& tx, const Document& run, const Amount& amount) {
  for (const auto& purse : purses_of(tx, run)) {
    if (purse.holder == run.id && !is_running(run)) continue;
    tx.db.execute(
        "INSERT INTO spend VALUES (?1, ?2, ?3, ?4, 0, 0) ON CONFLICT DO UPDATE SET usd = usd + ?3, tokens = tokens + "
        "?4",
        {purse.holder, purse.day, amount.usd, amount.tokens});
  }
  tx.db.execute("UPDATE chain SET usd = usd + ?, tokens = tokens + ? WHERE id = ?",
                {amount.usd, amount.tokens, cause_of(run).chain});
}

void settle_request(Transaction& tx, const Document& run, int64_t request, const Amount& used) {
  tx.db.execute(
      "UPDATE spend SET largest_usd = max(largest_usd, ?), largest_tokens = max(largest_tokens, ?) WHERE day IN ('', "
      "?) AND holder IN (SELECT holder FROM reservation WHERE run = ? AND request = ?)",
      {used.usd, used.tokens, today_in(tx, run.project), run.id, request});
  free_reservations(tx, tx.db.execute("DELETE FROM reservation WHERE run = ? AND request = ?", {run.id, request}));
}

void close_account(Transaction& tx, const Document& run) {
  tx.db.execute("DELETE FROM spend WHERE holder = ?", {run.id});
  free_reservations(tx, tx.db.execute("DELETE FROM reservation WHERE run = ?", {run.id}));
}

}  // namespace karsa
