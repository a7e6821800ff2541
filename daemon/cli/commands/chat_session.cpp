// karsa chat
#include <poll.h>

#include "cli/chat_screen.hpp"
#include "cli/commands/awaited.hpp"
#include "cli/commands/commands.hpp"

namespace karsa::cli {
namespace {

constexpr int kHistoryMessages = 30;
constexpr std::string_view kIndent = "  ";
constexpr std::string_view kHelp =
    "/reset has the agents forget this chat, /cancel ends their turns, /quit or Ctrl-D leaves. Alt-Enter starts a new "
    "line.";

// A run whose reply is still being written.
struct LiveRun {
  std::string speaker;
  std::string progress;
  std::string streamed;
  size_t printed = 0;
};

class ChatSession {
 public:
  ChatSession(Invocation& invocation, json::value chat)
      : invocation_(invocation),
        chat_(std::move(chat)),
        id_(JsonView(chat_)["id"].string()),
        handles_(invocation),
        feed_(invocation.endpoint(), invocation.project(), id_) {}

  void run() {
    show_history();
    while (!leaving_ && !(screen_.input_ended() && (screen_.is_interactive() || awaited_.empty()))) {
      std::array watched{pollfd{feed_.fd(), POLLIN, 0}, pollfd{screen_.input_ended() ? -1 : STDIN_FILENO, POLLIN, 0}};
      if (!feed_.has_unread())
        check(retry_interrupted([&] { return ::poll(watched.data(), watched.size(), -1); }), "wait");
      const auto lines = watched[1].revents != 0 ? screen_.read() : std::vector<std::string>{};
      for (const auto& line : lines) submit(trim(line));
      const auto events = watched[0].revents != 0 || feed_.has_unread() ? feed_.read() : std::vector<json::value>{};
      for (const auto& event : events) handle(event);
      draw();
    }
    if (!live_.empty())
      screen_.print(styled("The agents go on, and answer here. `karsa run cancel ID` stops one.", Style::dim));
  }

 private:
  void show_history() {
    const auto newest = invocation_.call(
        "karsa/message/list",
        {{"q", fmt::format("chat_id = '{}'", id_)}, {"order", "-_created_at"}, {"limit", kHistoryMessages}});
    if (screen_.is_interactive())
      screen_.print(
          styled(fmt::format("{} ({}). {}", JsonView(chat_)["frontmatter"]["title"].text(), id_, kHelp), Style::dim));
    std::for_each(newest.as_array().rbegin(), newest.as_array().rend(), [&](JsonView message) { show(message); });
    draw();
  }

  void submit(std::string_view line) try {
    if (line == "/quit" || line == "/exit") {
      leaving_ = true;
    } else if (line == "/help") {
      screen_.print(styled(kHelp, Style::dim));
    } else if (line == "/reset") {
      invocation_.call("karsa/chat/reset", {{"id", id_}});
    } else if (line == "/cancel") {
      if (live_.empty()) screen_.print(styled("Nothing is running.", Style::dim));
      for (const auto& entry : live_) invocation_.call("karsa/run/cancel", {{"id", entry.first}});
    } else if (line.starts_with('/') && line.find_first_of(" /\n", 1) == std::string_view::npos) {
      screen_.print(styled(fmt::format("There is no {}. {}", line, kHelp), Style::red));
    } else if (!line.empty()) {
      post(line);
    }
  } catch (const Error& error) {
    screen_.print(styled(error.what(), Style::red));
  }

  // In a standing chat, what is not addressed to another agent goes to the one that the chat is with.
  void post(std::string_view text) {
    json::object frontmatter{{"chat_id", id_}};
    const auto partner = JsonView(chat_)["frontmatter"]["user_id"];
    if (partner.text().starts_with("user_") && !text.starts_with('@'))
      frontmatter["to"] = json::array(1, partner.value());
    const auto posted = invocation_.call("karsa/message/create", {{"frontmatter", frontmatter}, {"body", text}});
    awaited_.add(posted);
    show(posted);
  }

  void handle(JsonView event) {
    if (event["type"] == "karsa/chat/deleted") fail(Reason::not_found, "the chat was deleted");
    if (const auto message = message_in(event)) show(message);
    const auto run = live_.find(event["payload"]["run_id"].text());
    if (event["type"] != "karsa/run/text" || run == live_.end() || invocation_.has("--json")) return;
    run->second.streamed += event["payload"]["text"].text();
    print_whole_lines(run->second);
  }

  void show(JsonView message) {
    const auto fields = message["frontmatter"];
    const auto& speaker = handles_.of(fields["_created_by"]);
    const auto run_id = fields["_run_id"].string();
    awaited_.settle(message);
    if (fields["kind"] == "progress") {
      auto& run = live_[run_id];
      run.speaker = speaker;
      run.progress = message["body"].text();
      return;
    }
    auto ended = live_.extract(run_id);
    if (!shown_.insert(message["id"].string()).second || invocation_.printed_json(message.value())) return;
    auto body = message["body"].text();
    if (ended) {
      auto& run = ended.mapped();
      print_text(speaker, std::string_view(run.streamed).substr(run.printed), Style::plain);
      // What has been streamed is not shown twice.
      if (const auto said = trim(run.streamed); !said.empty() && trim(body).ends_with(said))
        body = trim(body).substr(0, trim(body).size() - said.size());
      else if (said.ends_with(trim(body)))
        body = {};
    }
    print_text(speaker, trim(body),
               fields["kind"] == "error"    ? Style::red
               : fields["kind"] == "notice" ? Style::yellow
                                            : Style::plain);
  }

  // A line that is too long for the status line is broken at a space.
  void print_whole_lines(LiveRun& run) {
    const auto columns = text_columns();
    for (;;) {
      const auto rest = std::string_view(run.streamed).substr(run.printed);
      auto end = rest.find('\n');
      if (end > columns && rest.size() > columns && screen_.is_interactive())
        end = std::min(rest.rfind(' ', columns), end);
      if (end == std::string_view::npos) return;
      print_text(run.speaker, end == 0 ? " " : rest.substr(0, end - (rest[end - 1] == '\r' ? 1 : 0)), Style::plain);
      run.printed += end + 1;
    }
  }

  // Only names stand at the margin, so no text can pass itself off as another speaker.
  void print_text(const std::string& speaker, std::string_view text, Style style) {
    if (text.empty()) return;
    if (std::exchange(last_speaker_, speaker) != speaker) screen_.print(styled(speaker, Style::bold));
    const auto columns = screen_.is_interactive() ? text_columns() : SIZE_MAX;
    const auto safe = replace_all(printable(text), "\t", "    ");
    for (auto line : split(safe, '\n')) {
      do {
        const auto space = line.size() > columns ? line.rfind(' ', columns) : std::string_view::npos;
        const auto row = first_bytes(line, std::min(space, columns));
        screen_.print(std::string(kIndent) + styled(row, style));
        line.remove_prefix(row.size() + (space == std::string_view::npos ? 0 : 1));
      } while (!line.empty());
    }
  }

  static size_t text_columns() { return std::max<size_t>(terminal_columns(stdout), 20) - kIndent.size() - 1; }

  void draw() {
    std::string status;
    for (const auto& [id, run] : live_) {
      const auto unfinished = run.streamed.substr(run.printed);
      status += fmt::format("{}{}", kIndent, unfinished.empty() ? run.speaker + " " + run.progress : unfinished);
    }
    screen_.set_status(status.empty() ? "" : styled(one_line(status, terminal_columns(stdout) - 1), Style::dim));
    screen_.draw();
  }

  Invocation& invocation_;
  json::value chat_;
  std::string id_;
  Handles handles_;
  EventFeed feed_;
  ChatScreen screen_;
  Awaited awaited_;
  std::map<std::string, LiveRun, std::less<>> live_;
  std::set<std::string> shown_;
  std::string last_speaker_;
  bool leaving_ = false;
};

}  // namespace

int chat_interactively(Invocation& invocation) {
  ChatSession(invocation, open_chat(invocation)).run();
  return 0;
}

}  // namespace karsa::cli
