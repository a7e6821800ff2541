#include "cli/mcp/hook.hpp"

#include <fcntl.h>

#include <csignal>

#include "base/utf8.hpp"
#include "cli/mcp/harness_settings.hpp"
#include "cli/mcp/tools.hpp"
#include "cli/mcp/user_files.hpp"

namespace karsa::cli {
namespace {

// Claude Code and Codex cut a hook's text at about 10,000 bytes.
constexpr size_t kRoomForMessages = 8800;
// Two guests that answer each other would otherwise never stop.
constexpr int64_t kMaxContinuations = 5;
constexpr unsigned kLongestRunSeconds = 5;
constexpr auto kRestAfterFailure = std::chrono::seconds(30);

enum class Moment : uint8_t { turn_starts, tool_ended, turn_ends };

std::optional<Moment> moment_of(JsonView event, std::string_view client) {
  // A subagent would keep the message to itself. Cursor also runs the hooks of Claude Code.
  if (event["agent_id"] || (event["cursor_version"] && client != kCursor)) return std::nullopt;
  const auto name = to_lower(event["hook_event_name"].text());
  if (name == "userpromptsubmit") return Moment::turn_starts;
  if (name.starts_with("posttooluse")) return Moment::tool_ended;
  if (name == "stop" && (!event["status"] || event["status"] == "completed")) return Moment::turn_ends;
  return std::nullopt;
}

fs::path folder_of(JsonView event, std::string_view client) {
  const auto roots = event["workspace_roots"].strings();
  return client == kCursor && !roots.empty() ? roots.front() : "";
}

// How often in a row this turn was kept from ending. Only Cursor counts that itself.
int64_t continuations(const Guest& guest, JsonView event) {
  if (!event["stop_hook_active"].is_true()) return event["loop_count"].integer();
  return to_number<int64_t>(read_if_present(guest.file(".continued")).value_or("")).value_or(kMaxContinuations);
}

// A server that is out of reach must not cost every tool call an attempt to log in.
json::value fetch(const Guest& guest, Moment moment) {
  const auto attempt = guest.file(".attempt");
  if (guest.is_remote()) {
    if (fs::exists(attempt) && fs::file_time_type::clock::now() - fs::last_write_time(attempt) < kRestAfterFailure)
      return nullptr;
    replace_file(attempt, "");
  }
  const auto modes = moment == Moment::tool_ended ? json::array(1, "steer") : json::array{"steer", "sync", "async"};
  auto unread = guest.call("karsa/channel/read", {{"modes", modes}}, {});
  ::alarm(0);
  std::error_code ignored;
  fs::remove(attempt, ignored);
  return unread;
}

// One line of JSON for each, so that no text can pass for another member's.
std::string notice_of(JsonView unread) {
  std::string lines;
  std::string rest = unread["more"].is_true() ? "\nMore is unread; call karsa's read tool." : "";
  for (const JsonView message : unread["messages"].items()) {
    auto fields = message.object();
    for (const auto* detail : {"cursor", "seen_by", "at"}) fields.erase(detail);
    const auto line = json::serialize(fields);
    if (lines.size() + line.size() > kRoomForMessages) {
      rest = fmt::format("\nThere is more than fits here. Call karsa's read tool with {} for the rest.",
                         json::serialize(json::object{{"channel", message["channel"].value()},
                                                      {"cursor", message["cursor"].integer() - 1}}));
      break;
    }
    lines += (lines.empty() ? "" : "\n") + line;
  }
  return fmt::format("New in your Karsa channels. If an answer is called for, post it with karsa's send tool.{}{}{}",
                     lines.empty() ? "" : "\n", lines.empty() ? "" : as_others_text(lines), rest);
}

json::object answer(std::string_view client, JsonView event, Moment moment, const std::string& notice) {
  if (client == kCursor) return {{moment == Moment::turn_ends ? "followup_message" : "additional_context", notice}};
  if (moment == Moment::turn_ends) return {{"decision", "block"}, {"reason", notice}};
  return {{"hookSpecificOutput",
           json::object{{"hookEventName", event["hook_event_name"].value()}, {"additionalContext", notice}}}};
}

// An ssh that outlives the hook must not hold the harness's pipe open.
void stay_quiet_and_brief() {
  const Fd null(check(::open("/dev/null", O_WRONLY | O_CLOEXEC), "open /dev/null"));
  ::dup2(null.get(), STDERR_FILENO);
  std::signal(SIGALRM, [](int) { ::_exit(0); });
  ::alarm(kLongestRunSeconds);
}

}  // namespace

void run_hook(std::string_view client, const std::function<Guest(const fs::path&)>& guest_in) noexcept try {
  stay_quiet_and_brief();
  const auto parsed = parse_json_or_null(mend_json(without_bom(read_to_end(STDIN_FILENO, "read the event"))));
  const JsonView event(parsed);
  const auto moment = moment_of(event, client);
  if (!moment) return;
  const auto guest = guest_in(folder_of(event, client));
  if (!guest.has_identity()) return;
  const auto continued = moment == Moment::turn_ends ? continuations(guest, event) : 0;
  if (continued >= kMaxContinuations) return;
  prepare_state(guest.file(""));
  const auto unread = fetch(guest, *moment);
  if (JsonView(unread)["messages"].items().empty()) return;
  write_all(STDOUT_FILENO, json::serialize(answer(client, event, *moment, notice_of(unread))) + "\n", "answer");
  if (moment == Moment::turn_ends) replace_file(guest.file(".continued"), std::to_string(continued + 1));
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the tools report what is wrong
}

}  // namespace karsa::cli
