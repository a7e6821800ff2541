#include "features/automation/dispatch.hpp"

#include <set>

#include "features/agents/agents.hpp"
#include "features/agents/people.hpp"
#include "features/approvals/approvals.hpp"
#include "features/automation/events.hpp"
#include "features/automation/fn_queue.hpp"
#include "features/automation/matching.hpp"
#include "features/automation/subscribers.hpp"
#include "features/channels/posts.hpp"
#include "features/chat/chats.hpp"
#include "features/chat/messages.hpp"
#include "features/guests/grants.hpp"
#include "features/runs/queue.hpp"
#include "features/runs/turns.hpp"
#include "features/tasks/awaited_events.hpp"
#include "features/teams/mail_turns.hpp"
#include "features/time/alarms.hpp"

namespace karsa {
namespace {

bool is_for_chat(const Document& subscriber) { return subscriber["notify"] == name_of(Notify::chat); }

// A command is run only for the person who addressed it.
bool takes_message(Database& db, const Document& subscriber, const Document& message) {
  const auto agent = subscriber["user"].value();
  if (!is_for_chat(subscriber) || !is_listening(subscriber) || message["kind"] != name_of(MessageKind::text) ||
      message["_created_by"].value() == agent)
    return false;
  return std::ranges::contains(message["to"].items(), agent) ||
         !runs_commands(db, get_document(db, subscriber["user"].text()));
}

void wake_in_chat(Transaction& tx, const Document& subscriber, const Event* event) {
  const UserId agent(subscriber["user"].text());
  if (!is_listening(subscriber) || runs_commands(tx.db, get_document(tx.db, agent.str()))) return;
  const auto cause = cause_through(subscriber, event != nullptr ? event->cause : Cause{});
  const CauseScope scope(tx, cause);
  const auto chat = chat_of_subscriber(tx, subscriber);
  if (event == nullptr &&
      tx.db.integer("SELECT 1 FROM delivery WHERE agent = ? AND chat = ? AND run IS NULL", {agent, chat}) != 0)
    return;
  auto note = blank_message(subscriber.project, chat, MessageKind::notice,
                            fmt::format("{} woke {} {}.", subscriber.id, handle_of(tx.db, agent.str()),
                                        event != nullptr ? "for an event" : "by its timer"));
  note.frontmatter["_subscriber_id"] = subscriber.id;
  if (event != nullptr) note.frontmatter["_event"] = static_cast<int64_t>(event->cursor);
  insert_document(tx, note, kKarsaItself);
  deliver(tx, note, agent, &cause);
}

// These are what waking an agent brings about, and would wake it again within the same transaction.
bool is_own_echo(const Event& event, const Document& subscriber) {
  const auto fields = JsonView(event.payload)["frontmatter"];
  return event.type.starts_with("karsa/message/")
             ? fields["kind"] != name_of(MessageKind::reply) || fields["_created_by"] == subscriber["user"].text()
             : event.type.starts_with("karsa/chat/") || event.type.starts_with("karsa/subscriber/") ||
                   event.type == "karsa/run/created";
}

// As a person's doing it would start a new chain, and with it the very loop that the card has stopped.
bool closes_a_chains_card(const Event& event) {
  return event.type == "karsa/approval/updated" &&
         JsonView(event.payload)["frontmatter"]["kind"] == name_of(ApprovalKind::chain);
}

// Outside a channel, a person's message steers a turn under way and any other waits for its end.
void pass_on(Transaction& tx, const Document& message, const UserId& agent, const Cause& cause, bool is_persons) {
  const auto member = find_member(tx.db, ChatId(message["chat_id"].text()), agent);
  const auto mode = member ? member->mode : Listening::async;
  if (mode == Listening::mute || (!member && is_grant(message.creator()))) return;
  deliver(tx, message, agent, is_persons && mode != Listening::sync ? nullptr : &cause);
  if (mode == Listening::steer)
    tx.db.execute("UPDATE delivery SET steers = 1 WHERE agent = ? AND message = ?", {agent, message.id});
}

// Tells of an agent that now waits for an answer, and gives the run's place to a guest's next.
void follow_ended_run(Transaction& tx, const Event& event) {
  if (!JsonView(event.payload)["chat_id"]) return;
  const auto run = find_document(tx.db, JsonView(event.payload)["run_id"].text());
  const CauseScope scope(tx, event.cause);
  if (run && awaits_answer(tx.db, *run))
    tx.emit(event.project, std::string(kAgentWaits), json::object{{"user_id", (*run)["user_id"].value()}});
  for (const auto& author : event.cause.authors) {
    if (is_grant(author) && !alarm_time(tx.db, AlarmKind::release, author.str())) release_hold(tx, author.str());
  }
}

// Its agent would start, and find no event.
bool is_kept_from_assignee(Database& db, const Document& task, const Event& event) {
  const auto assignee = find_document(db, task["assignee_id"].text());
  return assignee && (*assignee)["kind"] == name_of(UserType::agent) && is_for_another(assignee->id, event);
}

void dispatch(Transaction& tx, const Event& event, const std::vector<Document>& found) {
  if (closes_a_chains_card(event)) return;
  const JsonView payload(event.payload);
  const bool is_message = event.type == "karsa/message/created";
  const auto message = is_message ? document_from_json(event.project, "message", payload) : Document{};
  std::set<std::string> woken;
  for (const auto& subscriber : found) {
    if (is_private(event) && (subscriber["user"] || subscriber["_authors"])) continue;
    if (subscriber.collection == "task") {
      if (!is_kept_from_assignee(tx.db, subscriber, event)) hear_event(tx, TaskId(subscriber.id), event.cursor);
    } else if (is_message && takes_message(tx.db, subscriber, message)) {
      const bool is_persons = !event.cause.run &&
                              std::ranges::contains(message["to"].items(), subscriber["user"].value()) &&
                              !subscriber["_authors"] && !event.cause.outside;
      const auto cause = cause_through(subscriber, event.cause);
      if (woken.insert(subscriber["user"].string()).second)
        pass_on(tx, message, UserId(subscriber["user"].text()), cause, is_persons);
    } else if (is_for_chat(subscriber)) {
      if (!is_own_echo(event, subscriber)) wake_in_chat(tx, subscriber, &event);
    } else if (event.type != "karsa/task/ready" || payload["assignee_id"] != subscriber["user"].text()) {
      // The queue hands an agent its own tasks.
      add_pending_event(tx, subscriber, event.cursor);
    }
  }
}

Duration interval_of(const Document& subscriber) { return read_span(subscriber["trigger"]["every"].text()).value(); }

}  // namespace

void dispatch_events(Transaction& tx) {
  SubscriberIndex index(tx.db);
  // NOLINTNEXTLINE(modernize-loop-convert): dispatching adds events
  for (size_t at = 0; at < tx.events.size(); ++at) {
    if (tx.events[at].cursor == Cursor{} || !tx.events[at].project.str().starts_with("proj_")) continue;
    const auto emitted = tx.events.size();
    follow_channels(tx, tx.events[at]);
    if (tx.events[at].type == "karsa/run/finished") follow_ended_run(tx, Event(tx.events[at]));
    if (const auto found = index.subscribers_to(tx.events[at]); !found.empty())
      dispatch(tx, Event(tx.events[at]), found);
    // A change to a subscriber would be among them.
    if (tx.events.size() > emitted) index = SubscriberIndex(tx.db);
  }
}

void tick_subscriber(Transaction& tx, const SubscriberId& id, Time due) {
  const auto subscriber = get_document(tx.db, id.str());
  const auto every = interval_of(subscriber);
  set_alarm(tx, AlarmKind::timer, id.str(), due + ((tx.now - due) / every + 1) * every);
  is_for_chat(subscriber) ? wake_in_chat(tx, subscriber, nullptr) : add_pending_event(tx, subscriber, Cursor{});
}

void shorten_timer(Transaction& tx, const SubscriberId& id) {
  const auto latest = tx.now + interval_of(get_document(tx.db, id.str()));
  if (alarm_time(tx.db, AlarmKind::timer, id.str()) > latest) set_alarm(tx, AlarmKind::timer, id.str(), latest);
}

std::vector<Document> agents_woken_by(Database& db, const Document& message) {
  std::vector<Document> agents;
  for (const auto& subscriber : SubscriberIndex(db).subscribers_to(
           {.project = message.project, .type = "karsa/message/created", .payload = to_json(message)})) {
    if (takes_message(db, subscriber, message) &&
        !std::ranges::contains(agents, subscriber["user"].text(), &Document::id))
      agents.push_back(get_document(db, subscriber["user"].text()));
  }
  return agents;
}

Cause cause_through(const Document& subscriber, Cause cause) {
  cause.absorb(subscriber.frontmatter);
  if (subscriber["_person"]) cause.person = UserId(subscriber["_person"].text());
  return cause;
}

ChatId chat_of_subscriber(Transaction& tx, Document subscriber) {
  if (find_document(tx.db, subscriber["params"]["chat_id"].text()))
    return ChatId(subscriber["params"]["chat_id"].text());
  auto chat =
      chats().blank(subscriber.project, {{"title", "Events for " + handle_of(tx.db, subscriber["user"].text())}});
  insert_document(tx, chat, person_behind(tx.db, subscriber.project, cause_through(subscriber, {})));
  merge_patch(subscriber.frontmatter, {{"params", json::object{{"chat_id", chat.id}}}});
  save_document(tx, subscriber);
  return ChatId(chat.id);
}

}  // namespace karsa
