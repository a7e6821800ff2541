// karsa inbox …
#include "cli/commands/cards.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

Row row_of(JsonView notification) {
  const auto fields = notification["frontmatter"];
  const auto* state = !fields["unread"].is_true() ? "read" : fields["urgency"] == "high" ? "urgent" : "unread";
  return {notification["id"].string(), state, age_of(fields["_created_at"]),
          joined({fields["title"].string(), excerpt(notification["body"].text(), 200)}, ": ")};
}

json::value latest(Invocation& invocation) {
  return invocation.call_server("karsa/notification/list",
                                newest(invocation, 50, {invocation.has("--all") ? "" : "unread = true"}));
}

[[noreturn]] void follow(Invocation& invocation) {
  EventFeed feed(invocation.endpoint(), "");
  const auto show = [&](JsonView notification) {
    if (invocation.printed_json(notification.value())) return;
    const auto row = row_of(notification);
    say(one_line(joined({row.front(), row.back()}, "  "), SIZE_MAX));
  };
  const auto listed = latest(invocation).as_array();
  std::for_each(listed.rbegin(), listed.rend(), show);
  for (;;) {
    for (const JsonView event : feed.read()) {
      const auto notification = event["payload"];
      const bool is_wanted = invocation.has("--all") || notification["frontmatter"]["unread"].is_true();
      const auto is_it = [&](JsonView old) { return old["id"] == notification["id"].text(); };
      if (event["type"] == "karsa/notification/created" && is_wanted && std::ranges::none_of(listed, is_it))
        show(notification);
    }
  }
}

int list(Invocation& invocation) {
  if (invocation.has("--follow")) follow(invocation);
  return print_list(invocation, latest(invocation), {"NOTIFICATION", "STATE", "WHEN", "WHAT"}, row_of);
}

// A link may be an agent's own invention, so it leads only to a `get`, and may lead nowhere.
json::value target_of(Invocation& invocation, std::string_view link) try {
  const auto parts = split(link, '/');
  if (parts.size() != 5 || !link.starts_with("/project/")) return nullptr;
  return invocation.call_in(parts[2], fmt::format("karsa/{}/get", parts[3]), {{"id", parts[4]}});
} catch (const Error& error) {
  warn(fmt::format("Its link cannot be followed: {}", error.what()));
  return nullptr;
}

void print_target(JsonView target) {
  say("");
  if (target["id"].text().starts_with("approval_"))
    return write_raw(stdout, framed_card(target, how_to_decide(target), stdout) + "\n");
  std::vector<std::pair<std::string, std::string>> fields{{"id", text_of(target["id"])}};
  for (const auto& [name, value] : target["frontmatter"].object()) {
    if (!name.starts_with('_')) fields.emplace_back(one_line(name, 30), text_of(value));
  }
  fields.emplace_back("body", trim(target["body"].text()));
  print_fields(fields);
}

int open_one(Invocation& invocation) {
  auto result = invocation.call_server("karsa/notification/get", {{"id", invocation.value("ID")}});
  const auto target = target_of(invocation, JsonView(result)["frontmatter"]["link"].text());
  result.as_object()["target"] = target;
  if (!invocation.printed_json(result)) {
    const auto fields = JsonView(result)["frontmatter"];
    print_fields({{"title", fields["title"].string()},
                  {"when", age_of(fields["_created_at"])},
                  {"link", fields["link"].string()},
                  {"text", std::string(trim(JsonView(result)["body"].text()))}});
    if (!target.is_null()) print_target(target);
  }
  if (!invocation.endpoint().is_sandbox()) invocation.call_server("karsa/notification/read", {{"id", result.at("id")}});
  return 0;
}

int mark_read(Invocation& invocation) {
  const auto result = invocation.call_server("karsa/notification/read", {{"id", invocation.param("ID")}});
  return invocation.report(
      result, fmt::format("Marked {} as read.", counted(JsonView(result)["read"].integer(), "notification")));
}

int rules(Invocation& invocation) {
  json::object params{{"default", invocation.param("--default")},
                      {"projects", invocation.pairs("--for-project")},
                      {"items", invocation.pairs("--item")}};
  if (invocation.has("--keyword")) params["keywords"] = invocation.list("--keyword");
  const auto result = invocation.call_server("karsa/notification/rules", params);
  if (invocation.printed_json(result)) return 0;
  const JsonView set(result);
  print_fields({{"default", set["default"].string()},
                {"projects", pairs_of(set["projects"])},
                {"items", pairs_of(set["items"])},
                {"keywords", joined(set["keywords"].strings())}});
  return 0;
}

}  // namespace

Commands inbox_commands() {
  return {
      {"inbox",
       "List your unread notifications, newest first",
       {{"--all", flag, "Those that are read too"},
        {"-f,--follow", flag, "Go on as more come; with --json, one a line"},
        {"-n,--limit", optional, "How many; 50 by default"}},
       list},
      {"inbox open",
       "Show a notification and what it links to, and mark it as read",
       {{"ID", required, "Its id, or the start of it"}},
       open_one},
      {"inbox read", "Mark notifications as read", {{"ID", optional, "One notification; all by default"}}, mark_read},
      {"inbox rules",
       "Show or set what you are told of; the levels are all, replies, mentions and muted",
       {{"--default", optional, "The level where no other rule applies"},
        {"--for-project", repeated, "PROJECT=LEVEL; an empty level removes the rule"},
        {"--item", repeated, "The same for a chat's id or app:ID"},
        {"--keyword", repeated, "A word that counts as a mention; these replace the list, and an empty one clears it"}},
       rules}};
}

}  // namespace karsa::cli
