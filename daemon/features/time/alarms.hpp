// Everything that is to happen at a time. Alarms are rows, so they outlast the daemon; the runtime sleeps until
// the first.
#pragma once

#include <boost/describe/enum.hpp>

#include "store/events.hpp"

namespace karsa {

// task: its time, its next occurrence or its retry. release: the end of a hold. outbox: a notifier's next try.
// timer and retry: a subscriber's. expiry: an approval's.
BOOST_DEFINE_ENUM_CLASS(AlarmKind, task, release, outbox, timer, retry, expiry)

// The passing events that tell the runtime of an alarm, with its time.
inline constexpr std::string_view kAlarmSet = "karsa/alarm/set";
inline constexpr std::string_view kAlarmCleared = "karsa/alarm/cleared";

// Replaces the subject's alarm of that kind.
void set_alarm(Transaction& tx, AlarmKind kind, std::string_view subject, Time due);
void clear_alarm(Transaction& tx, AlarmKind kind, std::string_view subject);
std::optional<Time> alarm_time(Database& db, AlarmKind kind, std::string_view subject);
std::optional<Time> next_alarm(Database& db);
// Acts on the first few that are due, and removes them.
void ring_alarms(Transaction& tx);

// `first`, then four times as long with each failure, up to an hour.
Duration back_off(Duration first, int64_t failures);

}  // namespace karsa
