// The commands of karsa chat that are about shared chats.
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

int link(Invocation& invocation) {
  const auto made =
      invocation.call("karsa/chat/link", {{"id", invocation.value("CHAT")}, {"history", invocation.has("--history")}});
  if (invocation.printed_json(made)) return 0;
  warn(fmt::format("This joins {} once, in the next 10 minutes. Give it to an agent that has `karsa mcp`.",
                   JsonView(made)["channel"].text()));
  say(JsonView(made)["link"].text());
  return 0;
}

int members(Invocation& invocation) {
  const auto status = invocation.call("karsa/channel/status", {{"channel", invocation.value("CHAT")}});
  return print_list(invocation, JsonView(JsonView(status)["channels"].items().front())["members"],
                    {"MEMBER", "KIND", "MODE", "PRESENCE"}, [](JsonView member) -> Row {
                      return {"@" + member["name"].string(), member["kind"].string(), member["mode"].string(),
                              member["pending"].is_true()  ? "waits for `karsa approvals`"
                              : member["online"].is_true() ? "online"
                              : member["away_since"]       ? "away since " + age_of(member["away_since"])
                                                           : "away"};
                    });
}

int set_mode(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/chat/mode", {{"id", invocation.value("CHAT")},
                                                               {"member", invocation.value("MEMBER")},
                                                               {"mode", invocation.value("MODE")},
                                                               {"free", invocation.has("--free")}}),
                           "Set.");
}

int remove(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/chat/remove-member",
                                           {{"id", invocation.value("CHAT")}, {"member", invocation.value("MEMBER")}}),
                           "Removed.");
}

int archive(Invocation& invocation) {
  return invocation.report(
      invocation.call("karsa/chat/archive", {{"id", invocation.value("CHAT")}, {"undo", invocation.has("--undo")}}),
      invocation.has("--undo") ? "It is open again." : "Archived.");
}

int release(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/channel/event", {{"channel", invocation.value("CHAT")},
                                                                   {"kind", "release"},
                                                                   {"subject", invocation.value("SUBJECT")}}),
                           "Released.");
}

}  // namespace

Commands channel_commands() {
  const Argument chat{"CHAT", required, "Its name or id"};
  const Argument member{"MEMBER", required, "Its name there, such as @laptop"};
  return {
      {"chat link",
       "Share a chat, made if there is none, and print a join link that works once, for 10 minutes",
       {chat, {"--history", flag, "Let the guest read what was said before"}},
       link},
      {"chat members", "List who is in a shared chat", {chat}, members},
      {"chat mode",
       "Set how a member listens, or bring one of the project's agents in",
       {chat, member, {"MODE", required, "steer, sync, async or mute"}, {"--free", flag, "Let the member change it"}},
       set_mode},
      {"chat remove", "Take a member out of a shared chat", {chat, member}, remove},
      {"chat release",
       "Release a claim: your own or, as the owner, anyone's",
       {chat, {"SUBJECT", required, "What was claimed"}},
       release},
      {"chat archive", "Close a shared chat to posts and joins", {chat, {"--undo", flag, "Open it again"}}, archive}};
}

}  // namespace karsa::cli
