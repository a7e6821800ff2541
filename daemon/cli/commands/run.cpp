// karsa run …
#include <fmt/format.h>

#include "base/time.hpp"
#include "cli/commands/commands.hpp"

namespace karsa::cli {
namespace {

std::string duration_of(JsonView run) {
  const auto started = from_timestamp(run["_created_at"].text());
  return started ? roughly(from_timestamp(run["ended_at"].text()).value_or(system_time()) - *started) : "";
}

int64_t total_tokens(JsonView run) {
  int64_t total = 0;
  for (const auto& count : run["tokens"].object()) total += JsonView(count.value()).integer();
  return total;
}

int list(Invocation& invocation) {
  constexpr int kDefaultLimit = 20;
  json::object params{{"order", "-_created_at"},
                      {"limit", invocation.has("--limit") ? invocation.number("--limit") : kDefaultLimit}};
  if (invocation.has("--agent")) {
    const auto agent = invocation.call("karsa/user/get", {{"id", invocation.value("--agent")}});
    params["q"] = fmt::format("user_id = '{}'", JsonView(agent)["id"].text());
  }
  const auto runs = invocation.call("karsa/run/list", params);
  if (invocation.printed_json(runs)) return 0;
  Handles handles(invocation);
  std::vector<Row> rows;
  for (const JsonView run : runs.as_array()) {
    const auto fields = run["frontmatter"];
    rows.push_back({run["id"].string(), handles.of(fields["user_id"]), fields["status"].string(),
                    age_of(fields["_created_at"]), duration_of(fields), std::to_string(total_tokens(fields))});
  }
  print_table({"RUN", "AGENT", "STATUS", "STARTED", "TOOK", "TOKENS"}, rows);
  return 0;
}

int show(Invocation& invocation) {
  const auto result = invocation.call("karsa/run/get", {{"id", invocation.value("RUN")}});
  if (invocation.printed_json(result)) return 0;
  const auto run = JsonView(result)["frontmatter"];
  const auto tokens = run["tokens"];
  std::vector<std::string_view> hosts;
  for (const JsonView host : run["hosts"].items()) hosts.push_back(host.text());
  Handles handles(invocation);
  print_fields({{"run", JsonView(result)["id"].string()},
                {"agent", handles.of(run["user_id"])},
                {"status", run["status"].string()},
                {"error", run["error"].string()},
                {"trigger", fmt::format("{}, by {}", run["trigger"].text(), handles.of(run["_created_by"]))},
                {"chat", run["chat_id"].string()},
                {"started", fmt::format("{} ({})", run["_created_at"].text(), age_of(run["_created_at"]))},
                {"took", duration_of(run)},
                {"model", run["model"].string()},
                {"tokens", total_tokens(run) == 0
                               ? ""
                               : fmt::format("{} in, {} out, {} read from the cache, {} written to it",
                                             tokens["input"].integer(), tokens["output"].integer(),
                                             tokens["cache_read"].integer(), tokens["cache_write"].integer())},
                {"hosts", fmt::format("{}", fmt::join(hosts, ", "))}});
  return 0;
}

void print_entry(JsonView entry) {
  constexpr size_t kMargin = 11;
  const auto text = entry["text"].text();
  const auto body = printable(text.substr(0, text.find_last_not_of("\r\n") + 1));
  write_raw(stdout, styled(fmt::format("{:{}}", entry["kind"].text(), kMargin), Style::dim) +
                        replace_all(body, "\n", "\n" + std::string(kMargin, ' ')) + "\n");
}

int log(Invocation& invocation) {
  const auto id = JsonView(invocation.call("karsa/run/get", {{"id", invocation.value("RUN")}}))["id"].string();
  std::optional<EventFeed> feed;
  if (invocation.has("--follow")) feed.emplace(invocation.endpoint(), invocation.project());
  const auto is_news = [&](JsonView event) { return event["payload"]["run_id"] == id || event["payload"]["id"] == id; };
  for (int64_t after = 0;;) {
    const auto page = invocation.call("karsa/run/log", {{"id", id}, {"after", after}});
    const auto entries = JsonView(page)["entries"].items();
    for (const JsonView entry : entries) {
      if (!invocation.printed_json(entry.value())) print_entry(entry);
      after = entry["n"].integer();
    }
    if (!entries.empty()) continue;
    if (!feed || JsonView(page)["status"] != "running") return 0;
    while (std::ranges::none_of(feed->read(), is_news)) {
    }
  }
}

int cancel(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/run/cancel", {{"id", invocation.value("RUN")}}), "Cancelled.");
}

}  // namespace

Commands run_commands() {
  const Argument run{"RUN", required, "Its id, or the start of it"};
  return {{"run", "What agents have done, turn by turn"},
          {"run list",
           "List the latest runs",
           {{"--agent", optional, "Only this agent's"}, {"-n,--limit", optional, "How many; 20 by default"}},
           list},
          {"run show", "Show a run's outcome, tokens and hosts", {run}, show},
          {"run log",
           "Print a run's transcript; with --json, one entry a line",
           {run, {"-f,--follow", flag, "Go on until the run ends"}},
           log},
          {"run cancel", "End a run and everything in its sandbox", {run}, cancel}};
}

}  // namespace karsa::cli
