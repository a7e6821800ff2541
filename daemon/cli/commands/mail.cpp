// karsa agent send, karsa reply, karsa message and the like.
#include "base/text.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/team.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

std::string sender_of(JsonView fields, Handles& handles) {
  return fields["_from"] ? fields["_from"].string() : handles.of(fields["_created_by"]);
}

std::string names_of(JsonView ids, Handles& handles) {
  std::vector<std::string> names;
  for (const JsonView id : ids.items()) names.push_back(handles.of(id));
  return joined(names);
}

// The text is indented, so that none of its lines can pass for a header.
void print_message(JsonView message, Handles& handles) {
  const auto fields = message["frontmatter"];
  say(fmt::format("[karsa from={} id={} kind={}] {}", sender_of(fields, handles), message["id"].text(),
                  fields["kind"].text(),
                  joined({fields["to"].items().empty() ? "" : "to " + names_of(fields["to"], handles),
                          age_of(fields["_created_at"])})));
  say("  " + replace_all(replace_all(std::string(trim(message["body"].text())), "[karsa", "[ karsa"), "\n", "\n  "));
}

int print_messages(Invocation& invocation, const json::value& messages, std::string_view if_none) {
  if (invocation.printed_json(messages)) return 0;
  if (messages.as_array().empty()) say(if_none);
  Handles handles(invocation);
  for (const JsonView message : messages.as_array()) print_message(message, handles);
  return 0;
}

int send(Invocation& invocation) {
  return report_sent(invocation, invocation.call("karsa/agent/send", {{"to", invocation.value("ADDRESS")},
                                                                      {"text", text_given(invocation)},
                                                                      {"kind", invocation.param("--kind")}}));
}

int broadcast(Invocation& invocation) {
  return report_sent(invocation,
                     invocation.call("karsa/workspace/message", {{"workspace", invocation.param("--workspace")},
                                                                 {"text", text_given(invocation)},
                                                                 {"kind", invocation.param("--kind")}}));
}

int reply(Invocation& invocation) {
  return report_sent(invocation, invocation.call("karsa/message/reply",
                                                 {{"id", invocation.value("ID")}, {"text", text_given(invocation)}}));
}

int inbox(Invocation& invocation) {
  return print_messages(invocation, invocation.call("karsa/agent/inbox", {{"agent", invocation.param("AGENT")}}),
                        "Nothing is unread.");
}

int wait(Invocation& invocation) {
  const auto messages = invocation.call("karsa/agent/wait", {{"seconds", invocation.number("--timeout")}});
  print_messages(invocation, messages, "Nothing has come. If you end your turn, an answer still wakes you.");
  return messages.as_array().empty() ? 1 : 0;
}

int show(Invocation& invocation) {
  const auto message = get_named(invocation, "message", "ID");
  Handles handles(invocation);
  if (!invocation.printed_json(message)) print_message(message, handles);
  return 0;
}

int thread(Invocation& invocation) {
  return print_messages(invocation, invocation.call("karsa/message/thread", {{"id", invocation.value("ID")}}), "");
}

int list(Invocation& invocation) {
  std::vector<std::string> conditions{invocation.has("--kind")
                                          ? equals("kind", invocation.value("--kind"))
                                          : "kind in ('ask', 'plan', 'report', 'handoff', 'review', 'note', 'answer')"};
  if (invocation.has("--from")) conditions.push_back(refers_to(invocation, "_created_by", "user", "--from"));
  Handles handles(invocation);
  return print_list(invocation, invocation.call("karsa/message/list", newest(invocation, 20, conditions)),
                    {"MESSAGE", "KIND", "FROM", "TO", "SENT", "TEXT"}, [&](JsonView message) -> Row {
                      const auto fields = message["frontmatter"];
                      return {message["id"].string(),        fields["kind"].string(),
                              sender_of(fields, handles),    names_of(fields["to"], handles),
                              age_of(fields["_created_at"]), excerpt(message["body"].text(), 200)};
                    });
}

}  // namespace

int report_sent(Invocation& invocation, const json::value& message) {
  if (invocation.printed_json(message)) return 0;
  const JsonView sent(message);
  Handles handles(invocation);
  const auto woken = names_of(sent["woken"], handles);
  const auto to = names_of(sent["frontmatter"]["to"], handles);
  say(fmt::format("Sent {}{}.{}", sent["id"].text(), to.empty() ? "" : " to " + to,
                  !sent["woken"] || woken == to ? ""
                  : woken.empty()               ? " It waits to be read."
                                                : " It wakes " + woken + "."));
  return 0;
}

Commands mail_commands() {
  const Argument text{"TEXT", words, "The text; - reads it from standard input"};
  const Argument kind{"--kind", optional,
                      "ask, the default; plan, handoff or review; or report or note, which wake nobody"};
  const Argument id{"ID", required, "The message"};
  const std::vector<Argument> filters{{"--kind", optional, "Only this kind"},
                                      {"--from", optional, "Only this member's"},
                                      {"-n,--limit", optional, "How many; 20 by default"}};
  return {{"agent send",
           "Send a message to an agent or a person",
           {{"ADDRESS", required, "@handle, @role, @role.workspace, @app, @idle or an id"}, kind, text},
           send},
          {"agent inbox",
           "Read your unread messages",
           {{"AGENT", optional, "For a person: look at this agent's, and leave them unread"}},
           inbox},
          {"agent wait",
           "For an agent: wait for a message or a review comment; 1 if none comes",
           {{"--timeout", optional, "In seconds; 100 by default"}},
           wait},
          {"workspace message",
           "Send a message to every agent in a workspace",
           {{"--workspace", optional, "Yours by default"}, kind, text},
           broadcast},
          {"reply", "Answer a message", {id, text}, reply},
          {"message", "What agents have sent each other"},
          {"message ls", "List the latest messages", filters, list},
          {"message show", "Show a message", {id}, show},
          {"message thread", "Show a message with its question and its answers", {id}, thread}};
}

}  // namespace karsa::cli
