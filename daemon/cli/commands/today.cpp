// karsa today, and karsa timezone.
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

// Each row ends in its project's name, where the person has several.
class Sections {
 public:
  explicit Sections(Invocation& invocation) {
    if (!invocation.has("--project") && !invocation.endpoint().is_sandbox()) projects_ = invocation.list_all("project");
  }

  void print(std::string_view heading, Row header, JsonView items, Row (*row_of)(JsonView)) const {
    if (items.items().empty()) return;
    if (projects_.size() > 1) header.emplace_back("PROJECT");
    std::vector<Row> rows;
    for (const JsonView item : items.items()) {
      rows.push_back(row_of(item));
      if (projects_.size() > 1) rows.back().push_back(slug_of(item["project_id"].text()));
    }
    write_raw(stdout, "\n" + styled(heading, Style::bold) + "\n" + format_table(header, rows));
  }

 private:
  std::string slug_of(std::string_view id) const {
    const auto* project = std::ranges::find_if(projects_, [&](JsonView one) { return one["id"] == id; });
    return project == projects_.end() ? "" : JsonView(*project)["frontmatter"]["_slug"].string();
  }

  json::array projects_;
};

Row waiting_row(JsonView item) {
  return {item["id"].string(), item["status"].string(), joined({item["title"].string(), item["text"].string()}, ": ")};
}

Row unread_row(JsonView item) {
  const auto count = item["count"].integer();
  return {
      item["id"].string(), age_of(item["at"]),
      joined({item["title"].string() + (count > 1 ? fmt::format(" ({})", count) : ""), item["text"].string()}, ": ")};
}

Row task_row(JsonView entry) {
  return {entry["task_id"].string(), clock_of(entry), entry["status"].string(), entry["title"].string()};
}

int today(Invocation& invocation) {
  const auto result =
      invocation.has("--project") ? invocation.call("karsa/today/get") : invocation.call_server("karsa/today/get");
  if (invocation.printed_json(result)) return 0;
  const JsonView day(result);
  say(fmt::format("{} {} ({})", weekday_name(weekday_of(day["date"].text())), day["date"].text(),
                  day["timezone"].text()));
  if (day["waiting"].items().empty() && day["unread"].items().empty()) say("Nothing needs you.");
  const Sections sections(invocation);
  sections.print("Waiting on you", {"ID", "STATUS", "WHAT"}, day["waiting"], waiting_row);
  sections.print("Unread", {"ID", "WHEN", "WHAT"}, day["unread"], unread_row);
  sections.print("Today's tasks", {"TASK", "AT", "STATUS", "TITLE"}, day["tasks"], task_row);
  if (const auto more = day["more_tasks"].integer(); more > 0) say(fmt::format("and {} more", more));
  return 0;
}

int zone(Invocation& invocation) {
  json::value person;
  if (invocation.has("ZONE"))
    person = invocation.call(
        "karsa/user/update",
        {{"id", caller_id(invocation)}, {"patch", json::object{{"timezone", text_or_null(invocation.value("ZONE"))}}}});
  const auto now = invocation.call_server("karsa/time/resolve", {{"phrase", "now"}});
  return invocation.report(person.is_null() ? now : person, JsonView(now)["timezone"].text());
}

}  // namespace

Commands today_commands() {
  return {{"today",
           "Show what waits on you, what is unread and today's tasks, in all your projects or in --project",
           {},
           today},
          {"timezone",
           "Show or set your time zone",
           {{"ZONE", optional, "An IANA name, such as Asia/Jakarta; an empty one follows your computer's again"}},
           zone}};
}

}  // namespace karsa::cli
