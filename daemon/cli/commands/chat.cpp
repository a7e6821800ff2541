// karsa ask, and karsa chat's commands.
#include <csignal>

#include "cli/commands/awaited.hpp"
#include "cli/commands/cards.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"

namespace karsa::cli {
namespace {

void leave_waiting(int signal) {
  constexpr std::string_view kNote =
      "\nThe agent goes on, and answers in `karsa chat`. To stop it: `karsa run list`, `karsa run cancel ID`.\n";
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, kNote.data(), kNote.size());
  ::signal(signal, SIG_DFL);
  ::raise(signal);
}

// Follows a posted message until each agent that it woke has answered.
class Answers {
 public:
  Answers(Invocation& invocation, JsonView posted)
      : invocation_(invocation),
        posted_id_(posted["id"].string()),
        woke_someone_(awaited_.add(posted)),
        several_(awaited_.size() > 1),
        handles_(invocation) {}

  // Returns the exit code once there is one.
  std::optional<int> take(JsonView event) {
    if (event["type"] == "karsa/chat/deleted") fail(Reason::not_found, "the chat was deleted");
    if (event["type"] == "karsa/message/deleted" && event["payload"]["id"] == posted_id_)
      fail(Reason::not_found, "the message was deleted");
    const auto message = message_in(event);
    const auto fields = message["frontmatter"];
    if (fields["_task_id"]) return std::nullopt;
    if (awaited_.settle(message) || (!woke_someone_ && fields["reply_to"] == posted_id_)) {
      print_answer(message);
      if (awaited_.empty()) return code_;
    } else if (fields["kind"] == "card") {
      print_card(message);
    } else if (fields["kind"] == "notice") {
      progress_.clear();
      warn(message["body"].text());
    } else if (fields["kind"] == "progress") {
      progress_.show(message["body"].text());
    }
    return std::nullopt;
  }

 private:
  void print_answer(JsonView message) {
    progress_.clear();
    const auto fields = message["frontmatter"];
    const auto text = (several_ ? handles_.of(fields["_created_by"]) + ": " : "") + message["body"].string();
    const bool printed = invocation_.printed_json(message.value());
    if (fields["kind"] != "reply") {
      warn(text);
      code_ = 1;
    } else if (!printed) {
      say(text);
    }
    mark_chat_read(invocation_, fields["chat_id"].text());
  }

  void print_card(JsonView message) {
    progress_.clear();
    const auto card = invocation_.call("karsa/approval/get", {{"id", message["frontmatter"]["_approval_id"].text()}});
    write_raw(stderr, framed_card(card, how_to_decide(card), stderr) + "\n");
  }

  Invocation& invocation_;
  std::string posted_id_;
  Awaited awaited_;
  bool woke_someone_;
  bool several_;
  Handles handles_;
  ProgressLine progress_;
  int code_ = 0;
};

int await_answers(Invocation& invocation, EventFeed& feed, JsonView posted) {
  Answers answers(invocation, posted);
  ::signal(SIGINT, leave_waiting);
  for (;;) {
    for (const auto& event : feed.read()) {
      if (const auto code = answers.take(event)) return *code;
    }
  }
}

int ask(Invocation& invocation) {
  std::span words_given(invocation.values("TEXT"));
  json::value agent;
  if (words_given.size() > 1 && words_given[0].starts_with('@') && !words_given[0].contains(' ') &&
      !words_given[1].starts_with('@')) {
    agent = words_given[0];
    words_given = words_given.subspan(1);
  }
  if (invocation.has("--chat") && invocation.has("--new")) throw UsageError("give --chat or --new, not both");
  std::string text;
  for (const auto& word : words_given) {
    // A dash among other words is just a dash, unless it is last and something is piped in.
    const bool is_input =
        word == "-" && &word == &words_given.back() && (words_given.size() == 1 || !is_terminal(stdin));
    text += is_input ? (text.empty() ? "" : "\n\n") + text_argument(word) : (text.empty() ? "" : " ") + word;
  }
  if (trim(text).empty() ||
      (agent.is_null() && text.starts_with('@') && text.find_first_of(" \n") == std::string::npos)) {
    throw UsageError("what should be asked? As in `karsa ask \"why does the test fail?\"`");
  }
  const auto chat =
      invocation.has("--chat")
          ? invocation.call("karsa/chat/get", {{"id", invocation.value("--chat")}})
          : invocation.call("karsa/chat/open", {{"agent", agent}, {"text", text}, {"fresh", invocation.has("--new")}});
  EventFeed feed(invocation.endpoint(), invocation.project(), JsonView(chat)["id"].string());
  json::object frontmatter{{"chat_id", chat.at("id")}};
  if (!agent.is_null()) frontmatter["to"] = json::array(1, agent);
  return await_answers(invocation, feed,
                       invocation.call("karsa/message/create", {{"frontmatter", frontmatter}, {"body", text}}));
}

int list(Invocation& invocation) {
  return print_list(invocation, json::value(invocation.list_all("chat")), {"CHAT", "TITLE", "STARTED"},
                    [](JsonView chat) -> Row {
                      const auto fields = chat["frontmatter"];
                      return {chat["id"].string(), fields["title"].string(), age_of(fields["_created_at"])};
                    });
}

int reset(Invocation& invocation) {
  const auto chat = open_chat(invocation);
  return invocation.report(invocation.call("karsa/chat/reset", {{"id", chat.at("id")}}),
                           "Reset. The messages stay, and the agents start afresh.");
}

}  // namespace

json::value open_chat(Invocation& invocation) {
  const auto which = invocation.value("CHAT");
  if (!which.empty() && !which.starts_with('@')) return invocation.call("karsa/chat/get", {{"id", which}});
  return invocation.call("karsa/chat/open", {{"agent", invocation.param("CHAT")}, {"fresh", invocation.has("--new")}});
}

void mark_chat_read(Invocation& invocation, std::string_view chat) try {
  if (!invocation.endpoint().is_sandbox()) invocation.call_server("karsa/notification/read", {{"chat_id", chat}});
} catch (const Error&) {
  return;  // the reply has been shown; at worst it is in the inbox too
}

Commands chat_commands() {
  const Argument chat{"CHAT", optional,
                      "A chat's id, or @agent for your standing chat with it; the default responder's by default"};
  const Argument fresh{"--new", flag, "Start a new chat, which becomes the standing one"};
  return {{"ask",
           "Send a message and wait: the reply goes to standard output, progress to standard error",
           {{"TEXT", words, "The message, after an optional @agent; - reads it from standard input"},
            fresh,
            {"--chat", optional, "Post in this chat"}},
           ask},
          {"chat", "Chat in the terminal", {chat, fresh}, chat_interactively},
          {"chat list", "List the chats", {}, list},
          {"chat reset", "Have the agents forget a chat", {chat}, reset}};
}

}  // namespace karsa::cli
