// karsa fn …
#include "base/utf8.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/fn_types.hpp"
#include "cli/commands/rights_text.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

std::string read_code(const std::string& path) {
  auto code = path == "-" ? text_argument(path) : read_file(path);
  if (code.starts_with("\xFF\xFE") || code.starts_with("\xFE\xFF") ||
      (code.size() > 1 && (code[0] == '\0' || code[1] == '\0')))
    fail(Reason::invalid, "{} is UTF-16; save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`", path);
  if (to_utf8(code) != code) fail(Reason::invalid, "{} is not UTF-8 text; save it as UTF-8", path);
  return code;
}

std::string name_given(const Invocation& invocation) {
  if (invocation.has("--name")) return to_lower(trim(invocation.value("--name")));
  if (invocation.value("FILE") == "-") throw UsageError("code from standard input needs a --name");
  auto stem = to_lower(fs::path(invocation.value("FILE")).stem().string());
  std::ranges::replace_if(stem, [](char letter) { return letter == '_' || letter == '.' || letter == ' '; }, '-');
  return stem;
}

int push(Invocation& invocation) {
  const auto name = name_given(invocation);
  json::object params{{"code", read_code(invocation.value("FILE"))},
                      {"timeout_seconds", invocation.number("--timeout")},
                      {"memory_mb", invocation.number("--memory-mb")}};
  if (invocation.has("--allow") || invocation.has("--docdb"))
    params["permissions"] = json::object{{"ops", invocation.list("--allow")}, {"docdb", invocation.list("--docdb")}};
  const bool is_new = invocation.list_all("fn", {{"q", equals("_slug", name)}}).empty();
  params[is_new ? "slug" : "id"] = name;
  const auto result = invocation.call(is_new ? "karsa/fn/create" : "karsa/fn/update", params);
  return invocation.report(result, fmt::format("{} the fn {} ({}).", is_new ? "Created" : "Updated", name,
                                               JsonView(result)["fn_id"].text()));
}

std::string permissions_of(JsonView fn) {
  auto allowed = fn["permissions"]["ops"].strings();
  for (const auto& collection : fn["permissions"]["docdb"].strings()) allowed.push_back(collection + "/*");
  return allowed.empty() ? "nothing" : joined(allowed);
}

int list(Invocation& invocation) {
  return print_list(invocation, json::value(invocation.list_all("fn")), {"FN", "ID", "RUNTIME", "CHANGED", "MAY CALL"},
                    [](JsonView fn) -> Row {
                      const auto fields = fn["frontmatter"];
                      return {fields["_slug"].string(), fn["id"].string(), fields["runtime"].string(),
                              age_of(fields["_updated_at"]), permissions_of(fields)};
                    });
}

int show(Invocation& invocation) {
  const auto fn = get_named(invocation, "fn", "NAME");
  if (invocation.printed_json(fn)) return 0;
  const auto fields = JsonView(fn)["frontmatter"];
  Handles handles(invocation);
  print_fields(
      {{"fn", fields["_slug"].string()},
       {"id", JsonView(fn)["id"].string()},
       {"made by", handles.of(fields["_created_by"])},
       {"runtime", fields["runtime"].string()},
       {"may call", permissions_of(fields)},
       {"limits", fmt::format("{} s, {} MB", fields["timeout_seconds"].integer(), fields["memory_mb"].integer())},
       {"code", std::string(trim(JsonView(fn)["body"].text()))}});
  return 0;
}

int remove(Invocation& invocation) { return delete_named(invocation, "fn", "NAME", "_slug"); }

int call(Invocation& invocation) {
  print_json(
      invocation.call("karsa/fn/call", {{"id", invocation.value("NAME")}, {"input", invocation.parsed("JSON")}}));
  return 0;
}

void print_call(Invocation& invocation, JsonView run, EventFeed* feed) {
  const auto id = run["id"].string();
  if (invocation.has("--json")) return print_transcript(invocation, id, feed);
  write_raw(stdout, styled(fmt::format("{}  {}", id, run["frontmatter"]["_created_at"].text()), Style::bold) + "\n");
  print_transcript(invocation, id, feed);
  const auto ended = invocation.call("karsa/run/get", {{"id", id}});
  const auto fields = JsonView(ended)["frontmatter"];
  // A failure is in the log itself.
  if (fields["error"] && fields["status"] != "failed")
    print_fields({{fields["status"].string(), fields["error"].string()}});
}

int logs(Invocation& invocation) {
  const auto its = refers_to(invocation, "fn_id", "fn", "NAME");
  std::optional<EventFeed> feed;
  if (invocation.has("--follow")) feed.emplace(invocation.endpoint(), invocation.project());
  auto runs = invocation.call("karsa/run/list", newest(invocation, 10, {its})).as_array();
  std::ranges::reverse(runs);
  for (json::value after;;) {
    for (const JsonView run : runs) print_call(invocation, run, feed ? &*feed : nullptr);
    if (!feed) return 0;
    if (!runs.empty()) after = runs.back().at("id");
    while (runs.empty() &&
           std::ranges::none_of(feed->read(), [](JsonView event) { return event["type"] == "karsa/run/created"; })) {
    }
    runs = invocation.call("karsa/run/list", {{"q", its}, {"after", after}}).as_array();
  }
}

int network(Invocation& invocation) {
  const auto policy = invocation.call("karsa/fn/network", {{"mode", invocation.param("--mode")},
                                                           {"allow", invocation.list("--allow")},
                                                           {"remove", invocation.list("--remove")}});
  return invocation.report(policy, network_of(json::value(json::object{{"network", policy}})));
}

int types(Invocation& invocation) {
  const auto api = invocation.call_server("karsa/op/list");
  return invocation.report(api, sdk_declarations(api));
}

}  // namespace

Commands fn_commands() {
  const Argument fn{"NAME", required, "The fn's name or id"};
  return {{"fn", "Small programs that subscribers call"},
          {"fn push",
           "Create or update a fn; it keeps its permissions unless --allow or --docdb is given",
           {{"FILE", required, "TypeScript, JavaScript or a script with a #! line; - reads standard input"},
            {"--name", optional, "The file's name without its ending by default"},
            {"--allow", repeated, "An op that it may call, such as sqldb/query"},
            {"--docdb", repeated, "A collection that it may read and change"},
            {"--timeout", optional, "Seconds for one call; 30 at first"},
            {"--memory-mb", optional, "Its memory limit; 256 at first"}},
           push},
          {"fn list", "List the fns", {}, list},
          {"fn show", "Show a fn's permissions and code", {fn}, show},
          {"fn call",
           "Call a fn, and print what it returns",
           {fn, {"JSON", optional, "Its whole input, such as {\"params\": {}}; - reads it from standard input"}},
           call},
          {"fn logs",
           "Print the output of a fn's latest calls; with --json, one entry a line",
           {fn, {"-f,--follow", flag, "Go on as more come"}, {"-n,--limit", optional, "How many calls; 10 by default"}},
           logs},
          {"fn network",
           "Show or change where people's fns may connect",
           {{"--mode", optional, "auto, ask or none, as for an agent"},
            {"--allow", repeated, "HOST, HOST:PORT, *.DOMAIN or localhost:PORT"},
            {"--remove", repeated, "Take a host off the list"}},
           network},
          {"fn types", "Print TypeScript declarations for @karsa/sdk", {}, types},
          {"fn delete", "Delete a fn", {fn}, remove}};
}

}  // namespace karsa::cli
