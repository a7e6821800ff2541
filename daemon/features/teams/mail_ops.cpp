// Sending, answering, reading and waiting for messages.
#include "base/text.hpp"
#include "features/agents/agents.hpp"

#include "features/teams/addresses.hpp"
#include "features/teams/mail_turns.hpp"
#include "features/teams/places.hpp"
#include "features/teams/supervision.hpp"
#include "features/teams/teams.hpp"

namespace karsa {
namespace {

constexpr int64_t kMaxRead = 50;
constexpr int64_t kMaxThread = 500;
constexpr int64_t kLongestWaitSeconds = 900;
constexpr std::string_view kKindHelp =
    "`ask` by default. An ask, plan, review or handoff wakes its recipient, who owes an answer; a `report` or `note` "
    "waits for their next turn.";

Letter letter_of(const std::optional<std::string>& kind, std::string_view text) {
  const auto chosen = enum_named<MessageKind>(to_lower(trim(kind.value_or("ask"))));
  if (!chosen || !is_mail(*chosen) || chosen == MessageKind::answer)
    fail(Reason::invalid,
         "`kind` is one of ask, plan, report, handoff, review and note; to answer, use karsa/message/reply");
  return {.kind = *chosen, .text = letter_text(text)};
}

struct Send {
  static constexpr OpInfo info{
      "karsa/agent/send", Access::members, Mode::write, Base::project,
      "Send a message to an agent or a person. An answer wakes you, so end your turn after you ask."};
  Param<std::string> to{"@handle, @role, @role.workspace, @app, @idle or an id."};
  Param<std::string> text{"Up to 64 KiB."};
  OptionalParam<std::string> kind{kKindHelp};

  json::value run(Call& call) const {
    return send_supervised(call, resolve_address(call, *to), letter_of(*kind, *text));
  }
};
BOOST_DESCRIBE_STRUCT(Send, (), (to, text, kind))

struct Broadcast {
  static constexpr OpInfo info{"karsa/workspace/message", Access::members, Mode::write, Base::project,
                               "Send a message to every agent that belongs to a workspace or has worked in it."};
  Param<std::string> text{"Up to 64 KiB."};
  OptionalParam<std::string> workspace{"By default the caller's, or else the project's folder."};
  OptionalParam<std::string> kind{kKindHelp};

  json::value run(Call& call) const {
    const auto place = workspace_meant(call, *workspace);
    auto agents = agents_in(call.tx.db, call.project, place);
    std::erase_if(agents, [&](const Document& agent) { return agent.id == call.caller.user.str(); });
    if (agents.empty()) fail(Reason::not_found, "no other agent works there; `karsa workspace join` adds one");
    auto letter = letter_of(*kind, *text);
    if (letter.kind == MessageKind::handoff)
      fail(Reason::invalid, "a handoff goes to one agent; use `karsa agent handoff`");
    letter.is_broadcast = true;
    return send_supervised(call, {call.project, std::move(agents), place}, std::move(letter));
  }
};
BOOST_DESCRIBE_STRUCT(Broadcast, (), (text, workspace, kind))

struct ReplyTo {
  static constexpr OpInfo info{"karsa/message/reply", Access::members, Mode::write, Base::project,
                               "Answer a message, which wakes whoever asked. Where no answer is owed, an agent's reply "
                               "is a note, and wakes nobody."};
  Param<std::string> id{"The message."};
  Param<std::string> text{"Up to 64 KiB."};

  json::value run(Call& call) const {
    auto& db = call.tx.db;
    const auto message = messages().find(call, *id);
    const auto words = letter_text(*text);
    if (!is_mail(kind_of(message))) {
      auto post = blank_message(call.project, ChatId(message["chat_id"].text()), MessageKind::text, words);
      post.frontmatter["reply_to"] = message.id;
      stamp_cause(call.tx.cause, post);
      return messages().create(call, {std::move(post), {}});
    }
    if (const auto debt = find_debt(db, call.caller.user, message)) {
      if (kind_of(message) == MessageKind::handoff)
        fail(Reason::invalid, "that is a handoff: `karsa agent accept {0}`, or `karsa agent decline {0} --note TEXT`",
             message.id);
      supervise_answer(call, *debt, words);
      return as_sent(db, answer(call.tx, sender_of(call), *debt, words));
    }
    mark_as_read(call.tx, call.caller.user, "", MessageId(message.id));
    return send_supervised(call, resolve_address(call, message.creator().str()),
                           {.kind = call.caller.is_person() ? MessageKind::ask : MessageKind::note,
                            .text = words,
                            .fields = {{"reply_to", message.id}}});
  }
};
BOOST_DESCRIBE_STRUCT(ReplyTo, (), (id, text))

struct Thread {
  static constexpr OpInfo info{
      "karsa/message/thread", Access::members, Mode::read, Base::project,
      "A message with all that led to it and all that answers those, oldest first; at most 500."};
  Param<std::string> id{"Any message of the thread."};

  json::value run(Call& call) const {
    auto& db = call.tx.db;
    auto root = messages().find(call, *id);
    for (int64_t steps = 0; steps < kMaxThread / 2; ++steps) {
      auto earlier = find_document(db, root["reply_to"].text());
      if (!earlier || earlier->project != call.project) break;
      root = std::move(*earlier);
    }
    // A turn's own line would repeat the answer that was made of it.
    // With a column's affinity, which the plus takes off, SQLite would scan the index and not search it.
    json::array thread;
    for (const auto& member :
         db.strings("WITH RECURSIVE found (id, seq) AS (SELECT id, seq FROM document WHERE id = ?1 UNION ALL"
                    " SELECT next.id, next.seq FROM found JOIN document AS next INDEXED BY document_by_reply"
                    " ON next.frontmatter ->> '$.reply_to' = +found.id WHERE +next.project = ?2 AND +next.collection = "
                    "'message'"
                    " AND (?3 OR next.frontmatter ->> '$._run_id' IS NULL) ORDER BY 2 LIMIT ?4) SELECT id FROM found "
                    "ORDER BY seq",
                    {root.id, call.project, !is_mail(kind_of(root)), kMaxThread}))
      thread.push_back(to_json(get_document(db, member)));
    return thread;
  }
};
BOOST_DESCRIBE_STRUCT(Thread, (), (id))

std::string callers_thread(const Call& call) {
  const auto run = find_document(call.tx.db, call.caller.run.str());
  return run ? std::string(thread_of(*run)) : "";
}

json::array read_unread(Call& call) {
  const auto thread = callers_thread(call);
  json::array read;
  for (const auto& message : unread_mail(call.tx.db, call.project, call.caller.user, thread, kMaxRead))
    read.push_back(to_json(message));
  // A harness that meets its first outside text is ended before the result reaches it, and reads again.
  if (!call.caller.is_person() && !call.tx.cause.outside &&
      std::ranges::any_of(read, [](JsonView message) { return message["frontmatter"]["_outside"].is_true(); }))
    return read;
  for (const JsonView message : read) mark_as_read(call.tx, call.caller.user, thread, MessageId(message["id"].text()));
  return read;
}

struct Inbox {
  static constexpr OpInfo info{"karsa/agent/inbox", Access::members, Mode::write, Base::project,
                               "The caller's oldest 50 unread messages, which then count as read."};
  OptionalParam<std::string> agent{"For a person: look at this agent's, and leave them unread."};

  json::value run(Call& call) const {
    if (!*agent) return read_unread(call);
    if (!call.caller.is_person()) fail(Reason::forbidden, "an agent reads only its own inbox; leave `agent` out");
    json::array unread;
    for (const auto& message :
         unread_mail(call.tx.db, call.project, UserId(find_agent(call, **agent).id), "", kMaxRead))
      unread.push_back(to_json(message));
    return unread;
  }
};
BOOST_DESCRIBE_STRUCT(Inbox, (), (agent))

struct Wait {
  static constexpr OpInfo info{"karsa/agent/wait", Access::agents, Mode::write, Base::project,
                               "As karsa/agent/inbox, but it waits for a message or a review comment. It gives an "
                               "empty list when the time is up."};
  OptionalParam<int64_t> seconds{"1 to 900; 100 by default, since harnesses end longer commands."};

  json::value run(Call& call) const {
    const std::chrono::seconds patience(seconds->value_or(100));
    if (patience.count() < 1 || patience.count() > kLongestWaitSeconds)
      fail(Reason::invalid, "`seconds` is 1 to {}", kLongestWaitSeconds);
    if (auto unread = read_unread(call); !unread.empty()) return unread;
    call.tx.db.execute("INSERT OR REPLACE INTO mail_waiter VALUES (?, ?, ?)",
                       {call.caller.run, call.caller.user, callers_thread(call)});
    return wait_until(call, call.tx.now + patience);
  }

  static json::value wait_until(Call& call, Time deadline) {
    const auto is_news = [me = json::value(call.caller.user.str()), run = call.caller.run](const Event& event) {
      const JsonView payload(event.payload);
      return std::ranges::contains(payload["frontmatter"]["to"].items(), me) ||
             (event.type == "karsa/run/finished" && payload["run_id"] == run.str());
    };
    return call.wait_for({is_news, deadline - call.tx.now, [deadline](Call& next) -> json::value {
                            auto unread = next.has_left ? json::array{} : read_unread(next);
                            if (unread.empty() && !next.has_left && next.tx.now < deadline)
                              return wait_until(next, deadline);
                            stop_waiting_for_mail(next.tx, next.caller.run);
                            return unread;
                          }});
  }
};
BOOST_DESCRIBE_STRUCT(Wait, (), (seconds))

}  // namespace

void declare_mail_ops(Registry& registry) {
  registry.add<Send>();
  registry.add<Broadcast>();
  registry.add<ReplyTo>();
  registry.add<Thread>();
  registry.add<Inbox>();
  registry.add<Wait>();
}

}  // namespace karsa
