#include "features/automation/fn_queue.hpp"

#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/automation/dispatch.hpp"
#include "features/automation/subscribers.hpp"
#include "features/notifications/notifications.hpp"
#include "features/runs/queue.hpp"
#include "features/tasks/tasks.hpp"
#include "features/time/alarms.hpp"

namespace karsa {
namespace {

constexpr int64_t kMaxAttempts = 4;
constexpr int64_t kMaxSubscriberCalls = 8;
constexpr int64_t kMaxDirectCalls = 16;

enum class CalledBy { subscriber, op };

// Each kind has places of its own, so that neither keeps the other waiting.
int64_t calls_under_way(Database& db, CalledBy caller) {
  return db.integer("SELECT count(*) FROM fn_call WHERE run > 'exec_' AND run < 'exec~' AND (subscriber IS NULL) = ?",
                    {caller == CalledBy::op});
}

void wait_for_a_place(Transaction& tx, std::string_view subscriber) {
  tx.db.execute(
      "INSERT OR IGNORE INTO fn_call (subscriber) SELECT ?1 WHERE EXISTS (SELECT 1 FROM pending_event WHERE subscriber "
      "= ?1 AND hold IS NULL)",
      {subscriber});
}

void hand_over(Transaction& tx, const Document& subscriber, int64_t pending, Cursor event, Cause cause) {
  // The task's own events come before its run. Outside a chain, each would start a new one, without end.
  if (!cause.chain) cause.chain = ChainId(new_id("chain"));
  const CauseScope scope(tx, cause);
  const auto title = trim(subscriber["params"]["title"].text());
  auto task =
      tasks().blank(subscriber.project,
                    {{"title", title.empty() ? "For " + (subscriber["_slug"] ? subscriber.slug() : subscriber.id)
                                             : one_line(title, 200)},
                     {"assignee_id", subscriber["user"].value()},
                     {"chat_id", chat_of_subscriber(tx, subscriber).str()}},
                    subscriber.body);
  if (event != Cursor{}) task.frontmatter["_event"] = static_cast<int64_t>(event);
  // The instructions are the subscriber's, whoever caused the event.
  task.frontmatter["_subscriber_id"] = subscriber.id;
  tx.db.execute("UPDATE fn_call SET pending = ?, run = ? WHERE subscriber = ?", {pending, task.id, subscriber.id});
  insert_task(tx, task, cause, subscriber.creator());
}

// Returns whether it has started on one.
bool start_next(Transaction& tx, const Document& subscriber) {
  if (!is_listening(subscriber) || alarm_time(tx.db, AlarmKind::retry, subscriber.id)) return false;
  const auto fn = subscriber["user"] ? std::nullopt : std::optional(get_document(tx.db, subscriber["fn"].text()));
  const auto agent = get_document(tx.db, (fn ? (*fn)["user_id"] : subscriber["user"]).text());
  for (;;) {
    int64_t pending = 0;
    Cursor event{};
    Cause cause;
    {
      auto rows = tx.db.query(
          "SELECT pending_event.seq, event, cause FROM pending_event LEFT JOIN event ON event.seq = event WHERE "
          "subscriber = ? AND hold IS NULL ORDER BY 1 LIMIT 1",
          {subscriber.id});
      if (!rows.next()) return false;
      std::tie(pending, event, cause) =
          std::tuple(rows.integer(0), Cursor{rows.integer(1)}, cause_through(subscriber, parse_cause(rows.text(2))));
    }
    if (fn) cause.absorb(fn->frontmatter);
    if (const auto obstacle = find_obstacle(tx, agent, cause)) {
      obstacle->is_for_good
          ? tx.db.execute("DELETE FROM pending_event WHERE seq = ?", {pending})
          : tx.db.execute("UPDATE pending_event SET hold = ? WHERE seq = ?", {obstacle->hold, pending});
      continue;
    }
    if (fn) {
      const auto run = begin_run(tx, agent, Trigger::fn, cause, {{"fn_id", fn->id}, {"subscriber_id", subscriber.id}});
      tx.db.execute("UPDATE fn_call SET pending = ?, run = ? WHERE subscriber = ?", {pending, run.id, subscriber.id});
    } else {
      hand_over(tx, subscriber, pending, event, cause);
    }
    return true;
  }
}

void record_failure(Transaction& tx, const Document& run, int64_t pending, const Outcome& outcome) {
  const auto subscriber = run["subscriber_id"].text();
  const auto attempts =
      tx.db.integer("UPDATE pending_event SET attempts = attempts + 1, error = ? WHERE seq = ? RETURNING attempts",
                    {first_bytes(outcome.text, 2000), pending});
  if (attempts < kMaxAttempts && outcome.status != RunStatus::cancelled)
    return set_alarm(tx, AlarmKind::retry, subscriber, tx.now + back_off(std::chrono::seconds(1), attempts));
  const bool is_first =
      tx.db.integer("SELECT 1 FROM pending_event WHERE subscriber = ? AND hold = 'dead'", {subscriber}) == 0;
  // Of a timer's ticks, the latest says all.
  tx.db.execute(
      "DELETE FROM pending_event WHERE subscriber = ? AND hold = 'dead' AND event = 0 AND (SELECT event FROM "
      "pending_event WHERE seq = ?) = 0",
      {subscriber, pending});
  tx.db.execute("UPDATE pending_event SET hold = 'dead' WHERE seq = ?", {pending});
  if (!is_first) return;
  notify(
      tx,
      {.person = run.creator(),
       .project = run.project,
       .title = fmt::format("The subscriber {} has given up on an event", subscriber),
       .body = fmt::format(
           "{}\n`karsa subscriber dead {}` lists its dead letters, and `karsa subscriber replay {}` tries them again.",
           first_bytes(outcome.text, 2000), subscriber, subscriber),
       .link = link_to(run),
       .is_outside = cause_of(run).outside});
}

struct Backlog {
  static constexpr OpInfo info{"karsa/subscriber/backlog", Access::members, Mode::read, Base::project,
                               "`{waiting, held, dead, dead_letters}`: three counts, and up to 1,000 of `{n, cursor, "
                               "type, created_at, attempts, error}`."};
  Param<std::string> id{"The subscriber."};

  json::value run(Call& call) const {
    auto& db = call.tx.db;
    const auto subscriber = subscribers().find(call, *id).id;
    json::array letters;
    for (auto rows = db.query(
             "SELECT pending_event.seq, event, ifnull(type, 'timer'), created_at, attempts, error FROM pending_event "
             "LEFT JOIN event ON event.seq = event WHERE subscriber = ? AND hold = 'dead' ORDER BY 1 LIMIT 1000",
             {subscriber});
         rows.next();) {
      letters.push_back(json::object{{"n", rows.integer(0)},
                                     {"cursor", rows.integer(1)},
                                     {"type", rows.text(2)},
                                     {"created_at", rows.integer(1) == 0 ? "" : to_timestamp(rows.time(3))},
                                     {"attempts", rows.integer(4)},
                                     {"error", rows.text(5)}});
      call.outside_source = "the errors of a fn";
    }
    auto counts = db.query(
        "SELECT total(hold IS NULL), total(hold != 'dead'), total(hold = 'dead') FROM pending_event WHERE subscriber = "
        "?",
        {subscriber});
    counts.next();
    return json::object{{"waiting", counts.integer(0)},
                        {"held", counts.integer(1)},
                        {"dead", counts.integer(2)},
                        {"dead_letters", letters}};
  }
};
BOOST_DESCRIBE_STRUCT(Backlog, (), (id))

struct Replay {
  static constexpr OpInfo info{"karsa/subscriber/replay", Access::members, Mode::write, Base::project,
                               "Try dead letters again, or drop them. Gives `{count}`."};
  Param<std::string> id{"The subscriber."};
  OptionalParam<int64_t> n{"One dead letter; all of them by default."};
  OptionalParam<bool> discard{"Drop them."};

  json::value run(Call& call) const {
    const auto subscriber = subscribers().find(call, *id);
    require_creator_or_consent(call, subscriber);
    const auto count =
        call.tx.db.execute(fmt::format("{} WHERE subscriber = ? AND hold = 'dead' AND ? IN (0, seq)",
                                       discard->value_or(false) ? "DELETE FROM pending_event"
                                                                : "UPDATE pending_event SET hold = NULL, attempts = 0"),
                           {subscriber.id, n->value_or(0)});
    if (count == 0 && *n) fail(Reason::not_found, "{} has no dead letter {}", subscriber.id, **n);
    resume_subscriber(call.tx, SubscriberId(subscriber.id));
    return json::object{{"count", count}};
  }
};
BOOST_DESCRIBE_STRUCT(Replay, (), (id, n, discard))

}  // namespace

void declare_backlog_ops(Registry& registry) {
  declare_collection(registry, subscribers());
  registry.add<Backlog>();
  registry.add<Replay>();
}

void add_pending_event(Transaction& tx, const Document& subscriber, Cursor event) {
  if (event == Cursor{} && tx.db.integer("SELECT 1 FROM pending_event INDEXED BY pending_event_by_event WHERE event = "
                                         "0 AND subscriber = ? AND hold IS NOT 'dead'",
                                         {subscriber.id}) != 0)
    return;
  tx.db.execute("INSERT INTO pending_event (subscriber, event) VALUES (?, ?)",
                {subscriber.id, static_cast<int64_t>(event)});
  if (is_listening(subscriber) &&
      tx.db.execute("INSERT OR IGNORE INTO fn_call (subscriber) VALUES (?)", {subscriber.id}) > 0)
    start_waiting_fn_calls(tx);
}

void resume_subscriber(Transaction& tx, const SubscriberId& id) {
  wait_for_a_place(tx, id.str());
  start_waiting_fn_calls(tx);
}

void start_waiting_fn_calls(Transaction& tx) {
  for (int64_t after = 0;;) {
    after = tx.db.integer("SELECT seq FROM fn_call WHERE run IS NULL AND seq > ? ORDER BY seq LIMIT 1", {after});
    if (after == 0 || is_stopping(tx.db) || calls_under_way(tx.db, CalledBy::subscriber) >= kMaxSubscriberCalls) return;
    const auto subscriber =
        get_document(tx.db, tx.db.strings("SELECT subscriber FROM fn_call WHERE seq = ?", {after}).front());
    if (!is_paused(tx.db, subscriber.project) && !start_next(tx, subscriber))
      tx.db.execute("DELETE FROM fn_call WHERE seq = ?", {after});
  }
}

void release_events(Transaction& tx, std::string_view hold) {
  const auto held = tx.db.strings("SELECT DISTINCT subscriber FROM pending_event WHERE hold = ?", {hold});
  tx.db.execute("UPDATE pending_event SET hold = NULL WHERE hold = ?", {hold});
  for (const auto& subscriber : held) wait_for_a_place(tx, subscriber);
}

Document begin_fn_call(Transaction& tx, const Document& fn, const json::value& input) {
  if (is_paused(tx.db, fn.project) || is_stopping(tx.db))
    fail(Reason::unavailable, "agents and fns are paused, or Karsa is stopping");
  if (calls_under_way(tx.db, CalledBy::op) >= kMaxDirectCalls)
    fail(Reason::unavailable, "{} fn calls are under way, which is the limit; try again in a moment", kMaxDirectCalls);
  auto cause = tx.cause;
  cause.absorb(fn.frontmatter);
  const auto user = get_document(tx.db, fn["user_id"].text());
  if (cause.run && find_obstacle(tx, user, cause))
    fail(Reason::forbidden, "this chain of work has reached its limit or its budget, and calls no more fns");
  auto run = begin_run(tx, user, Trigger::fn, cause, {{"fn_id", fn.id}});
  tx.db.execute("INSERT INTO fn_call (run, input) VALUES (?, ?)", {run.id, json::serialize(input)});
  return run;
}

std::string input_of(Database& db, const Document& run) {
  auto rows =
      db.query("SELECT input, event FROM fn_call LEFT JOIN pending_event ON pending_event.seq = pending WHERE run = ?",
               {run.id});
  if (!rows.next()) fail(Reason::not_found, "its subscriber was deleted");
  if (!run["subscriber_id"]) return rows.string(0);
  json::object input{{"params", get_document(db, run["subscriber_id"].text())["params"].object()}};
  if (auto event = find_event(db, Cursor{rows.integer(1)}))
    input["event"] = json::object{{"event_type", event->type},
                                  {"payload", std::move(event->payload)},
                                  {"created_at", to_timestamp(event->created_at)},
                                  {"cursor", rows.integer(1)}};
  return json::serialize(input);
}

void close_fn_call(Transaction& tx, const Document& run, const Outcome& outcome) {
  const auto pending = tx.db.integer("DELETE FROM fn_call WHERE run = ? RETURNING pending", {run.id});
  if (outcome.status == RunStatus::completed) {
    tx.db.execute("DELETE FROM pending_event WHERE seq = ?", {pending});
  } else if (pending != 0 && outcome.status != RunStatus::interrupted) {
    record_failure(tx, run, pending, outcome);
  }
  if (run["subscriber_id"]) resume_subscriber(tx, SubscriberId(run["subscriber_id"].text()));
}

void end_handover(Transaction& tx, const TaskId& task) {
  const auto subscriber = tx.db.strings("SELECT subscriber FROM fn_call WHERE run = ?", {task});
  if (subscriber.empty()) return;
  tx.db.execute("DELETE FROM pending_event WHERE seq = (SELECT pending FROM fn_call WHERE run = ?)", {task});
  tx.db.execute("DELETE FROM fn_call WHERE run = ?", {task});
  // By an alarm, so that a long backlog of tasks that end at once does not nest.
  set_alarm(tx, AlarmKind::retry, subscriber.front(), tx.now);
}

}  // namespace karsa
