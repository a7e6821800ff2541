// karsa top
#include <csignal>

#include "base/time.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/wording.hpp"
#include "cli/raw_terminal.hpp"

namespace karsa::cli {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;

// Another screen, without a cursor, on which long lines do not wrap.
constexpr std::string_view kTakeScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kReturnScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l";
constexpr auto kBetweenFrames = 300ms;

std::string view_of(Invocation& invocation, JsonView overview) {
  std::vector<Row> agents;
  std::map<std::string, std::string> handles;
  for (const JsonView agent : overview["agents"].items()) {
    const auto& handle = handles[agent["id"].string()] = "@" + agent["handle"].string();
    agents.push_back({handle, agent["state"].string(), text_of(agent["running"]), text_of(agent["queued"]),
                      text_of(agent["spent_tokens"]), dollars(agent["spent_usd"].number()),
                      agent["day_budget"].string(), agent["workspace"].string(), agent["progress"]["text"].string()});
  }
  std::vector<Row> runs;
  for (const JsonView run : overview["runs"].items()) {
    const auto fields = run["frontmatter"];
    runs.push_back({run["id"].string(),
                    fields["fn_id"] ? fields["fn_id"].string() : handles[fields["user_id"].string()],
                    fields["trigger"].string(), duration_of(fields), cost_of(fields), run["activity"].string()});
  }
  const auto queue = overview["queue"];
  const auto summary =
      fmt::format("{}{}: {} ready, {} in progress, {} blocked; {} pending", invocation.project(),
                  overview["paused"].is_true() ? " (paused)" : "", counted(queue["ready"].integer(), "task"),
                  queue["in_progress"].integer(), queue["blocked"].integer(),
                  counted(overview["pending_approvals"].integer(), "approval"));
  return fmt::format(
      "{}\n\n{}{}", styled(summary, Style::bold),
      format_table(
          {"AGENT", "STATE", "RUNS", "QUEUED", "TOKENS", "BUDGET USED", "DAY'S BUDGET", "WORKSPACE", "PROGRESS"},
          agents),
      runs.empty() ? "" : "\n" + format_table({"RUN", "AGENT", "TRIGGER", "FOR", "COST", "DOING"}, runs));
}

// Returns whether something runs, whose age goes on changing.
bool draw(Invocation& invocation) {
  const auto overview = invocation.call("karsa/project/overview");
  const auto view = view_of(invocation, overview);
  auto lines = split(view, '\n');
  lines.resize(std::min(lines.size(), terminal_rows(stdout) - 1));
  std::string frame = "\x1b[H";
  for (const auto line : lines) frame += fmt::format("\x1b[K{}\n", line);
  write_raw(stdout, frame + "\x1b[J" + styled("q leaves", Style::dim));
  return !JsonView(overview)["runs"].items().empty();
}

bool asks_to_leave() {
  char key = 0;
  return ::read(STDIN_FILENO, &key, 1) <= 0 || is_one_of({&key, 1}, {"q", "Q", "\x03", "\x04"});
}

// Returns false to leave. Whatever happens, a change of the window's size included, brings the next frame forward.
bool await_next_frame(EventFeed& feed, Duration at_most) {
  const auto drawn = Steady::now();
  for (auto due = drawn + at_most; Steady::now() < due; due = drawn + kBetweenFrames) {
    const auto left = std::max(std::chrono::ceil<Duration>(due - Steady::now()), Duration());
    const auto readable = feed.wait(STDIN_FILENO, static_cast<int>(left.count()));
    if (readable.other && asks_to_leave()) return false;
    if (readable.events) feed.read();
  }
  return true;
}

int top(Invocation& invocation) {
  if (invocation.has("--json") || !is_terminal(stdin) || !is_terminal(stdout)) {
    const auto overview = invocation.call("karsa/project/overview");
    if (!invocation.printed_json(overview)) write_raw(stdout, view_of(invocation, overview));
    return 0;
  }
  EventFeed feed(invocation.endpoint(), invocation.project());
  const RawTerminal terminal(kTakeScreen, kReturnScreen);
  ::signal(SIGWINCH, [](int /*signal*/) {});
  while (await_next_frame(feed, draw(invocation) ? Duration(1s) : Duration(1h))) {
  }
  return 0;
}

}  // namespace

Commands top_commands() {
  return {
      {"top", "Watch agents, runs, the queue and spending; q leaves. Without a terminal, print them once", {}, top}};
}

}  // namespace karsa::cli
