// karsa subscriber …
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/matches.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

json::object params_given(const Invocation& invocation) {
  const auto given = invocation.parsed("--params");
  if (!given.is_null() && !given.is_object()) throw UsageError("--params takes a JSON object");
  auto params = JsonView(given).object();
  for (const auto& [option, param] : {std::pair{"--title", "title"}, std::pair{"--chat", "chat_id"}}) {
    if (invocation.has(option)) params[param] = text_or_null(invocation.value(option));
  }
  return params;
}

// `before` is the frontmatter of the subscriber that is edited, or nothing.
json::object fields_given(const Invocation& invocation, JsonView before) {
  json::object fields;
  if (invocation.has("--name")) fields["_slug"] = text_or_null(invocation.value("--name"));
  if (invocation.has("--fn")) fields["fn"] = invocation.value("--fn");
  if (invocation.has("--on") || invocation.has("--where"))
    fields["matches"] = matches_given(invocation, before["matches"]);
  if (const auto every = invocation.value("--every"); invocation.has("--every"))
    fields["trigger"] = every.empty() ? json::value() : json::value(json::object{{"every", every}});
  if (const auto params = params_given(invocation); !params.empty()) fields["params"] = params;
  return fields;
}

std::string causes_of(JsonView subscriber) {
  auto causes = matches_in_words(subscriber["matches"]);
  if (subscriber["trigger"]) causes.push_back("every " + subscriber["trigger"]["every"].string());
  return causes.empty() ? "nothing" : joined(causes, "; ");
}

int report_saved(const Invocation& invocation, std::string_view verb, const json::value& subscriber) {
  return invocation.report(subscriber,
                           fmt::format("{} {}. It is set off by: {}", verb, JsonView(subscriber)["id"].text(),
                                       causes_of(JsonView(subscriber)["frontmatter"])));
}

int add(Invocation& invocation) {
  if (invocation.has("--fn") == invocation.has("--to")) throw UsageError("give either --fn or --to");
  if (!invocation.has("--on") && !invocation.has("--every")) throw UsageError("give --on, --every or both");
  for (const auto* option : {"--in-chat", "--title", "--body", "--chat"}) {
    if (invocation.has(option) && invocation.has("--fn")) throw UsageError(fmt::format("{} goes with --to", option));
  }
  auto fields = fields_given(invocation, {});
  if (invocation.has("--to"))
    merge_patch(fields,
                {{"user", invocation.value("--to")}, {"notify", invocation.has("--in-chat") ? "chat" : "task"}});
  return report_saved(invocation, "Added", create_with_body(invocation, "subscriber", fields));
}

int edit(Invocation& invocation) {
  const auto before = get_named(invocation, "subscriber", "ID");
  return report_saved(
      invocation, "Updated",
      edit_named(invocation, "subscriber", "ID", fields_given(invocation, JsonView(before)["frontmatter"])));
}

std::string target_of(Invocation& invocation, JsonView subscriber, Handles& handles) {
  if (subscriber["user"]) return fmt::format("{} ({})", handles.of(subscriber["user"]), subscriber["notify"].text());
  return "fn " +
         JsonView(invocation.call("karsa/fn/get", {{"id", subscriber["fn"].text()}}))["frontmatter"]["_slug"].string();
}

int list(Invocation& invocation) {
  Handles handles(invocation);
  return print_list(invocation, json::value(invocation.list_all("subscriber")),
                    {"SUBSCRIBER", "STATE", "FOR", "WAITING", "HELD", "DEAD", "ON"}, [&](JsonView subscriber) -> Row {
                      const auto fields = subscriber["frontmatter"];
                      const auto backlog =
                          invocation.call("karsa/subscriber/backlog", {{"id", subscriber["id"].text()}});
                      return {(fields["_slug"] ? fields["_slug"] : subscriber["id"]).string(),
                              fields["run_mode"].string(),
                              target_of(invocation, fields, handles),
                              text_of(backlog.at("waiting")),
                              text_of(backlog.at("held")),
                              text_of(backlog.at("dead")),
                              causes_of(fields)};
                    });
}

int pause(Invocation& invocation) {
  return invocation.report(patch_named(invocation, "subscriber", "ID", {{"run_mode", "paused"}}), "Paused.");
}

int resume(Invocation& invocation) {
  return invocation.report(patch_named(invocation, "subscriber", "ID", {{"run_mode", "running"}}), "Resumed.");
}

int remove(Invocation& invocation) { return delete_named(invocation, "subscriber", "ID", "_slug"); }

int dead(Invocation& invocation) {
  const auto backlog = invocation.call("karsa/subscriber/backlog", {{"id", invocation.value("ID")}});
  if (invocation.printed_json(backlog)) return 0;
  return print_list(invocation, backlog.at("dead_letters"), {"N", "CURSOR", "TYPE", "WHEN", "ATTEMPTS", "ERROR"},
                    [](JsonView letter) -> Row {
                      return {text_of(letter["n"]),         text_of(letter["cursor"]),   letter["type"].string(),
                              age_of(letter["created_at"]), text_of(letter["attempts"]), letter["error"].string()};
                    });
}

int replay(Invocation& invocation) {
  const bool discards = invocation.has("--discard");
  const auto result =
      invocation.call("karsa/subscriber/replay",
                      {{"id", invocation.value("ID")}, {"n", invocation.number("N")}, {"discard", discards}});
  return invocation.report(result, fmt::format("{} {}.", discards ? "Discarded" : "Replaying",
                                               counted(JsonView(result)["count"].integer(), "dead letter")));
}

std::vector<Argument> with_fields(std::vector<Argument> arguments) {
  arguments.insert(arguments.end(),
                   {{"--name", optional, "A name that stands for its id"},
                    {"--fn", optional, "The fn to call"},
                    {"--on", repeated, "An event's type, a prefix such as karsa/ext/*, or *"},
                    {"--where", repeated, "PATH=VALUE that the payload must have, as in headers.x-github-event=push"},
                    {"--every", optional, "A timer, such as 30s, 15m, 2h or 1d"},
                    {"--params", optional, "A JSON object for the fn; an edit merges it in"},
                    {"--title", optional, "The title of the agent's task"},
                    {"--body", optional, "The agent's instructions; - reads them from standard input"},
                    {"--chat", optional, "The chat that the agent reports in"}});
  return arguments;
}

}  // namespace

Commands subscriber_commands() {
  const Argument subscriber{"ID", required, "The subscriber's name or id"};
  return {
      {"subscriber", "What events and timers set off"},
      {"subscriber add", "Have events or a timer call a fn, or wake an agent",
       with_fields({{"--to", optional, "The agent to hand a task"}, {"--in-chat", flag, "Wake it in a chat instead"}}),
       add},
      {"subscriber list", "List the subscribers, with their backlogs", {}, list},
      {"subscriber edit",
       "Change a subscriber; --on, --where and --every each replace their part, or if empty clear it",
       with_fields({subscriber}), edit},
      {"subscriber pause", "Pause a subscriber", {subscriber}, pause},
      {"subscriber resume", "Let a subscriber go on", {subscriber}, resume},
      {"subscriber dead", "List the events that a subscriber has given up on", {subscriber}, dead},
      {"subscriber replay",
       "Try dead letters again",
       {subscriber, {"N", optional, "One of them; all by default"}, {"--discard", flag, "Drop them instead"}},
       replay},
      {"subscriber delete", "Delete a subscriber, with its backlog", {subscriber}, remove}};
}

}  // namespace karsa::cli
