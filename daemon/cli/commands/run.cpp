// karsa run …
#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/run_undo.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

int list(Invocation& invocation) {
  std::vector<std::string> conditions;
  if (invocation.has("--agent")) conditions.push_back(refers_to(invocation, "user_id", "user", "--agent"));
  if (invocation.has("--task")) conditions.push_back(refers_to(invocation, "task_id", "task", "--task"));
  const auto runs = invocation.call("karsa/run/list", newest(invocation, 20, conditions));
  Handles handles(invocation);
  return print_list(invocation, runs, {"RUN", "AGENT", "STATUS", "STARTED", "TOOK", "TOKENS", "COST"},
                    [&](JsonView run) -> Row {
                      const auto fields = run["frontmatter"];
                      return {run["id"].string(),
                              handles.of(fields["fn_id"] ? fields["fn_id"] : fields["user_id"]),
                              fields["status"].string(),
                              age_of(fields["_created_at"]),
                              duration_of(fields),
                              std::to_string(total_tokens(fields)),
                              cost_of(fields)};
                    });
}

std::string cause_of(JsonView run, Handles& handles) {
  const auto cause = run["cause"];
  auto text = fmt::format("{}, for {}", run["trigger"].text(), handles.of(run["_created_by"]));
  if (cause["run"])
    text +=
        fmt::format("\nafter {}, as hop {} of {}", cause["run"].text(), cause["hops"].integer(), cause["chain"].text());
  for (const JsonView author : cause["authors"].items()) text += "\nwithin the rights of " + handles.of(author);
  return cause["outside"].is_true() ? text + "\nit has read outside text" : text;
}

std::string tokens_of(JsonView run) {
  const auto tokens = run["tokens"];
  if (total_tokens(run) == 0) return "";
  return fmt::format("{} in, {} out, {} read from the cache, {} written to it", tokens["input"].integer(),
                     tokens["output"].integer(), tokens["cache_read"].integer(), tokens["cache_write"].integer());
}

std::string keys_of(JsonView receipt) {
  std::vector<std::string> keys;
  for (const auto& [secret, uses] : receipt["keys"].object())
    keys.push_back(fmt::format("{} ({})", std::string_view(secret), counted(JsonView(uses).integer(), "request")));
  return joined(keys, "\n");
}

std::string step_line(JsonView step) {
  return joined({step["kind"].string(), step["class"].string(), step["action"].string(), step["detail"].string(),
                 step["result"].string()},
                "  ");
}

std::string approval_line(JsonView card) {
  return fmt::format("{}  {}  {}", card["id"].text(), card["frontmatter"]["status"].text(),
                     split(card["body"].text(), '\n').front());
}

int show(Invocation& invocation) {
  json::value receipt;
  if (!invocation.endpoint().is_sandbox())
    receipt = invocation.call("karsa/run/receipt", {{"id", invocation.value("RUN")}});
  auto result = receipt.is_null() ? get_named(invocation, "run", "RUN") : json::value(receipt.at("run"));
  if (!receipt.is_null()) {
    receipt.as_object().erase("run");
    result.as_object()["receipt"] = receipt;
  }
  if (invocation.printed_json(result)) return 0;
  const auto run = JsonView(result)["frontmatter"];
  const JsonView did(receipt);
  Handles handles(invocation);
  print_fields({{"run", JsonView(result)["id"].string()},
                {"agent", handles.of(run["user_id"])},
                {"status", run["status"].string()},
                {"error", run["error"].string()},
                {"cause", cause_of(run, handles)},
                {"chat", run["chat_id"].string()},
                {"task", run["task_id"].string()},
                {"fn", run["fn_id"].string()},
                {"subscriber", run["subscriber_id"].string()},
                {"started", fmt::format("{} ({})", run["_created_at"].text(), age_of(run["_created_at"]))},
                {"took", duration_of(run)},
                {"changes", changes_in_brief(run["changes"])},
                {"tools", lines_of(did["tools"], text_of)},
                {"steps", lines_of(did["steps"], step_line)},
                {"approvals", lines_of(did["approvals"], approval_line)},
                {"hosts", joined(run["hosts"].strings())},
                {"keys", keys_of(did)},
                {"model", run["model"].string()},
                {"tokens", tokens_of(run)},
                {"context", run["context_tokens"] ? counted(run["context_tokens"].integer(), "token") : ""},
                {"cost", cost_of(run)}});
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
  const auto id = id_named(invocation, "run", "RUN");
  std::optional<EventFeed> feed;
  if (invocation.has("--follow")) feed.emplace(invocation.endpoint(), invocation.project());
  print_transcript(invocation, id, feed ? &*feed : nullptr);
  return 0;
}

int cancel(Invocation& invocation) {
  const bool chain = invocation.has("--chain");
  return invocation.report(invocation.call("karsa/run/cancel", {{"id", invocation.value("RUN")}, {"chain", chain}}),
                           chain ? "Cancelled, with the rest of its chain." : "Cancelled.");
}

}  // namespace

void print_transcript(Invocation& invocation, const std::string& run, EventFeed* feed) {
  const auto is_news = [&](JsonView event) {
    return event["payload"]["run_id"] == run || event["payload"]["id"] == run;
  };
  for (int64_t after = 0;;) {
    auto page = invocation.call("karsa/run/log", {{"id", run}, {"after", after}});
    auto& entries = page.at("entries").as_array();
    for (auto& entry : entries) {
      entry.as_object()["run_id"] = run;
      if (!invocation.printed_json(entry)) print_entry(entry);
      after = JsonView(entry)["n"].integer();
    }
    if (!entries.empty()) continue;
    if (feed == nullptr || JsonView(page)["status"] != "running") return;
    while (std::ranges::none_of(feed->read(), is_news)) {
    }
  }
}

Commands run_commands() {
  const Argument run{"RUN", required, "Its id, or the start of it"};
  return {{"run", "What agents have done, turn by turn"},
          {"run list",
           "List the latest runs",
           {{"--agent", optional, "Only this agent's"},
            {"--task", optional, "Only those of this task"},
            {"-n,--limit", optional, "How many; 20 by default"}},
           list},
          {"run show", "Show a run's receipt: its cause, steps, approvals, hosts, keys and cost", {run}, show},
          {"run log",
           "Print a run's transcript; with --json, one entry a line",
           {run, {"-f,--follow", flag, "Go on until the run ends"}},
           log},
          {"run diff",
           "Show what a run changed in its project's folder or its workspace",
           {run, {"--stat", flag, "Only name the files"}},
           show_run_diff},
          {"run undo",
           "Take back what a run changed in its folder, and keep later edits",
           {run,
            {"--all", flag, "Also take back the changes that look like someone else's"},
            {"--redo", flag, "Take back the latest undo of this run instead"},
            {"--dry-run", flag, "Only say what it would do"}},
           undo_run},
          {"run cancel",
           "End a run and everything in its sandbox",
           {run, {"--chain", flag, "Also end all the work of its chain; the run itself may have ended"}},
           cancel}};
}

}  // namespace karsa::cli
