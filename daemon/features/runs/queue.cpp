#include "features/runs/queue.hpp"

#include "features/apps/apps.hpp"
#include "features/apps/logins.hpp"
#include "features/apps/picks.hpp"
#include "features/automation/fn_queue.hpp"
#include "features/guests/grants.hpp"
#include "features/runs/chains.hpp"
#include "features/runs/turns.hpp"
#include "features/tasks/task_queue.hpp"
#include "features/time/alarms.hpp"
#include "features/usage/budgets.hpp"

namespace karsa {
namespace {

int64_t max_turns(Database& db) { return db.integer("SELECT max_turns FROM admission"); }

// The agent's id itself stands for its budget.
std::string own_limit_of(std::string_view agent) { return fmt::format("limit/{}", agent); }

}  // namespace

void admit_turns(Transaction& tx, int64_t at_most) {
  tx.db.execute("UPDATE admission SET max_turns = ?", {at_most});
  start_waiting_work(tx);
}

int64_t free_turns(Database& db) {
  return max_turns(db) - db.integer("SELECT count(*) FROM conversation WHERE run IS NOT NULL");
}

int64_t free_turns_for_tasks(Database& db) {
  const auto most = max_turns(db);
  const auto for_tasks = most <= 1 ? most : most - std::max<int64_t>(1, most / 4);
  return std::min(free_turns(db),
                  for_tasks - db.integer("SELECT count(*) FROM conversation WHERE run IS NOT NULL AND is_task"));
}

bool is_stopping(Database& db) { return max_turns(db) == 0; }

bool is_paused(Database& db, const ProjectId& project) {
  return db.integer("SELECT 1 FROM pause WHERE project IN ('', ?)", {project}) != 0;
}

void start_waiting_work(Transaction& tx) {
  start_waiting_turns(tx);
  start_waiting_tasks(tx);
  start_waiting_fn_calls(tx);
}

std::optional<Obstacle> find_obstacle(Transaction& tx, const Document& agent, const Cause& cause) {
  if (const auto grant = grant_in_the_way(tx, cause)) return Obstacle{grant->grant.str(), grant->has_ended};
  if (auto login = cause.outside ? "" : awaited_login(tx.db, agent); !login.empty()) return Obstacle{std::move(login)};
  if (const auto spent = hold_for_budget(tx, agent, cause)) return Obstacle{spent.str()};
  const auto state = judge_chain(tx, agent, cause);
  if (state == ChainState::open) return std::nullopt;
  return Obstacle{cause.chain.str(), state == ChainState::cancelled};
}

void release_hold(Transaction& tx, std::string_view id) {
  clear_alarm(tx, AlarmKind::release, id);
  tx.db.execute("UPDATE delivery SET hold = NULL WHERE hold = ?", {id});
  tx.db.execute("UPDATE queued_task SET hold = NULL WHERE hold = ?", {id});
  release_events(tx, id);
  start_waiting_work(tx);
}

void rest_key(Transaction& tx, const SecretId& key, std::string_view agent, Time until) {
  const auto subject = key ? key.str() : own_limit_of(agent);
  if (until > alarm_time(tx.db, AlarmKind::release, subject).value_or(tx.now))
    set_alarm(tx, AlarmKind::release, subject, until);
}

std::optional<Time> key_rests_until(Database& db, const Document& agent) {
  if (const auto own = alarm_time(db, AlarmKind::release, own_limit_of(agent.id))) return own;
  return alarm_time(db, AlarmKind::release,
                    key_for(db, app_with_wake(db, agent.project, agent["wake"].text()), agent).str());
}

}  // namespace karsa
