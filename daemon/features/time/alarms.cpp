#include "features/time/alarms.hpp"

#include "base/enums.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "features/approvals/approvals.hpp"
#include "features/automation/dispatch.hpp"
#include "features/automation/fn_queue.hpp"
#include "features/automation/subscribers.hpp"
#include "features/guests/grants.hpp"
#include "features/notifications/outbox.hpp"
#include "features/runs/queue.hpp"
#include "features/tasks/progress.hpp"

namespace karsa {
namespace {

// Others get their turn at the writer in between.
constexpr int kAlarmsAtOnce = 100;

struct Alarm {
  AlarmKind kind;
  std::string subject;
  Time due;
};

std::optional<Alarm> first_due(Transaction& tx) {
  auto rows = tx.db.query("SELECT kind, subject, due FROM alarm WHERE due <= ? ORDER BY due LIMIT 1", {tx.now});
  if (!rows.next()) return std::nullopt;
  return Alarm{enum_named<AlarmKind>(rows.text(0)).value(), rows.string(1), rows.time(2)};
}

void ring(Transaction& tx, const Alarm& alarm) {
  const auto& [kind, subject, due] = alarm;
  switch (kind) {
    case AlarmKind::task: return review_task(tx, TaskId(subject));
    case AlarmKind::release: return release_hold(tx, subject);
    case AlarmKind::outbox: return wake_outbox(tx, subject);
    case AlarmKind::timer: return tick_subscriber(tx, SubscriberId(subject), due);
    case AlarmKind::retry: return resume_subscriber(tx, SubscriberId(subject));
    case AlarmKind::expiry:
      return is_grant(UserId(subject)) ? end_grant(tx, UserId(subject), GrantStatus::expired)
                                       : expire_approval(tx, ApprovalId(subject));
  }
}

std::optional<Time> time_in(Rows rows) { return rows.next() ? std::optional(rows.time(0)) : std::nullopt; }

}  // namespace

void set_alarm(Transaction& tx, AlarmKind kind, std::string_view subject, Time due) {
  tx.db.execute("INSERT OR REPLACE INTO alarm VALUES (?, ?, ?)", {name_of(kind), subject, due});
  tx.announce({}, std::string(kAlarmSet), due.time_since_epoch().count());
}

void clear_alarm(Transaction& tx, AlarmKind kind, std::string_view subject) {
  const auto due =
      tx.db.integer("DELETE FROM alarm WHERE kind = ? AND subject = ? RETURNING due", {name_of(kind), subject});
  if (due > tx.now.time_since_epoch().count()) tx.announce({}, std::string(kAlarmCleared), due);
}

std::optional<Time> alarm_time(Database& db, AlarmKind kind, std::string_view subject) {
  return time_in(db.query("SELECT due FROM alarm WHERE kind = ? AND subject = ?", {name_of(kind), subject}));
}

std::optional<Time> next_alarm(Database& db) { return time_in(db.query("SELECT due FROM alarm ORDER BY due LIMIT 1")); }

void ring_alarms(Transaction& tx) {
  for (int rung = 0; rung < kAlarmsAtOnce; ++rung) {
    const auto alarm = first_due(tx);
    if (!alarm) return;
    clear_alarm(tx, alarm->kind, alarm->subject);
    try {
      tx.attempt([&] {
        ring(tx, *alarm);
        return true;
      });
    } catch (const std::exception& error) {
      // One that fails must not keep the others from ringing.
      if (!tx.db.in_transaction()) throw;
      log(Severity::error, fmt::format("the alarm for {} failed: {}", alarm->subject, error.what()));
      set_alarm(tx, alarm->kind, alarm->subject, tx.now + std::chrono::minutes(1));
    }
  }
}

Duration back_off(Duration first, int64_t failures) {
  return std::min<Duration>(first * (int64_t{1} << (2 * std::clamp<int64_t>(failures - 1, 0, 10))),
                            std::chrono::hours(1));
}

}  // namespace karsa
