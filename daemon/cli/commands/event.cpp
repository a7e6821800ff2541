// karsa events …
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

Row row_of(JsonView event) {
  return {text_of(event["cursor"]), event["created_at"].string(), event["type"].string(),
          excerpt(text_of(event["payload"]), 200)};
}

json::value page_of(Invocation& invocation, const json::value& after, const json::value& limit) {
  return invocation.call("karsa/event/list",
                         {{"type", invocation.param("--type")}, {"after", after}, {"limit", limit}});
}

json::value first_page(Invocation& invocation) {
  return page_of(invocation, invocation.number("--after"), invocation.number_or("--limit", 20));
}

void print_event(const Invocation& invocation, JsonView event) {
  if (!invocation.printed_json(event.value()))
    say(one_line(joined(row_of(event), "  "), is_terminal(stdout) ? terminal_columns(stdout) : SIZE_MAX));
}

// The stream only says when to look. The op does the matching, and says which text is from outside.
[[noreturn]] void follow(Invocation& invocation) {
  EventFeed feed(invocation.endpoint(), invocation.project());
  auto after = JsonView(invocation.has("--after") ? invocation.number("--after")
                                                  : invocation.call_server("karsa/server/status").at("cursor"))
                   .integer();
  for (auto page = first_page(invocation);;) {
    for (const JsonView event : page.as_array()) {
      print_event(invocation, event);
      after = std::max(after, event["cursor"].integer());
    }
    while ((page = page_of(invocation, after, 1000)).as_array().empty()) {
      while (std::ranges::none_of(feed.read(), [](JsonView event) { return static_cast<bool>(event["cursor"]); })) {
      }
    }
  }
}

int list(Invocation& invocation) {
  if (invocation.has("--follow")) follow(invocation);
  return print_list(invocation, first_page(invocation), {"CURSOR", "AT", "TYPE", "PAYLOAD"}, row_of);
}

int types(Invocation& invocation) {
  return print_list(invocation, invocation.call_server("karsa/event-schema/list"), {"TYPE", "WHEN"},
                    [](JsonView entry) -> Row { return {entry["type"].string(), entry["description"].string()}; });
}

int post(Invocation& invocation) {
  const auto event = invocation.call("karsa/event/create",
                                     {{"type", invocation.value("TYPE")}, {"payload", invocation.parsed("JSON")}});
  return invocation.report(event, fmt::format("Posted, at cursor {}.", JsonView(event)["cursor"].integer()));
}

}  // namespace

Commands event_commands() {
  return {{"events",
           "List the project's latest events",
           {{"-f,--follow", flag, "Go on as more come; with --json, one a line"},
            {"--type", optional, "A type, or a prefix such as karsa/task/*"},
            {"-n,--limit", optional, "How many; 20 by default"},
            {"--after", optional, "Start after this cursor"}},
           list},
          {"events types", "List the types of event; with --json, with their schemas", {}, types},
          {"events post",
           "Post an event",
           {{"TYPE", required, "Such as shop/order/paid"},
            {"JSON", optional, "Its payload; - reads it from standard input"}},
           post}};
}

}  // namespace karsa::cli
