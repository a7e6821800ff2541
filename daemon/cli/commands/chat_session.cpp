// karsa chat
#include "cli/chat_screen.hpp"
#include "cli/commands/awaited.hpp"
#include "cli/commands/chat_cards.hpp"
#include "cli/commands/commands.hpp"

namespace karsa::cli {
namespace {

constexpr int kHistoryMessages = 30;
constexpr std::string_view kIndent = "  ";
constexpr std::string_view kHelp =
    "/task TEXT [when: TIME] asks for a task; /approve, /always, /reject, /never and /answer TEXT decide a card; "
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
        cards_(invocation, id_),
        feed_(invocation.endpoint(), invocation.project(), id_) {}

  void run() {
    show_history();
    while (!leaving_ && !(screen_.input_ended() && (screen_.is_interactive() || awaited_.empty()))) {
      const auto readable = feed_.wait(screen_.input_ended() ? -1 : STDIN_FILENO);
      const auto lines = readable.other ? screen_.read() : std::vector<std::string>{};
      for (const auto& line : lines) submit(trim(line));
      const auto events = readable.events ? feed_.read() : std::vector<json::value>{};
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
    const auto task = std::exchange(task_without_time_, {});
    const auto word = line.substr(0, line.find_first_of(" \n"));
    const auto rest = trim(line.substr(word.size()));
    if (!task.empty() && !line.starts_with('/')) {
      post_task(task, line);
    } else if (word == "/task") {
      begin_task(rest);
    } else if (ChatCards::is_command(word)) {
      if (const auto outcome = cards_.decide(word, rest); !outcome.empty()) print_at_margin(outcome);
    } else if (line == "/quit" || line == "/exit") {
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

  void begin_task(std::string_view text) {
    constexpr std::string_view kMark = " when:";
    const auto mark = replace_all(to_lower(text), "\n", " ").rfind(kMark);
    if (text.empty()) fail(Reason::invalid, "Say what is to be done, as in /task Check the leads when: every morning");
    if (mark != std::string::npos) return post_task(trim(text.substr(0, mark)), trim(text.substr(mark + kMark.size())));
    if (!screen_.is_interactive()) return post_task(text, "");
    task_without_time_ = text;
    screen_.print(styled("When? Such as \"tomorrow 9am\" or \"every Monday\"; Enter for now.", Style::dim));
  }

  void post_task(std::string_view text, std::string_view when) {
    post(fmt::format("New task: {}\nWhen: {}", text, when.empty() ? "now" : when));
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
    const auto task = fields["_task_id"].string();
    const auto speaker = (fields["_from"] ? fields["_from"].string() : handles_.of(fields["_created_by"])) +
                         (task.empty() ? "" : " on " + task);
    const auto run_id = fields["_run_id"].string();
    awaited_.settle(message);
    if (fields["kind"] == "progress") {
      if (!task.empty()) return;  // only its report belongs to the conversation
      auto& run = live_[run_id];
      run.speaker = speaker;
      run.progress = message["body"].text();
      return;
    }
    auto ended = live_.extract(run_id);
    if (!shown_.insert(message["id"].string()).second) return;
    shows_news_ = shows_news_ || fields["kind"] == "reply" || fields["kind"] == "error" ||
                  JsonView(chat_)["frontmatter"]["_shared"];
    const auto card = fields["kind"] == "card" ? cards_.present(message) : "";
    if (invocation_.printed_json(message.value())) return;
    card.empty() ? print_message(speaker, message, ended ? &ended.mapped() : nullptr) : print_at_margin(card);
  }

  void print_message(const std::string& speaker, JsonView message, const LiveRun* ended) {
    const auto fields = message["frontmatter"];
    auto body = message["body"].text();
    if (ended != nullptr) {
      const auto& run = *ended;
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

  // Only names and cards stand at the margin, so no text can pass itself off as another speaker, or as a card.
  void print_text(const std::string& speaker, std::string_view text, Style style) {
    if (text.empty()) return;
    if (std::exchange(last_speaker_, speaker) != speaker) screen_.print(styled(speaker, Style::bold));
    const auto columns = screen_.is_interactive() ? text_columns() : SIZE_MAX;
    for (const auto& row : wrapped(text, columns)) screen_.print(std::string(kIndent) + styled(row, style));
  }

  void print_at_margin(std::string_view lines) {
    last_speaker_.clear();
    screen_.print(lines);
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
    if (std::exchange(shows_news_, false)) mark_chat_read(invocation_, id_);
  }

  Invocation& invocation_;
  json::value chat_;
  std::string id_;
  Handles handles_;
  ChatCards cards_;
  EventFeed feed_;
  ChatScreen screen_;
  Awaited awaited_;
  std::map<std::string, LiveRun, std::less<>> live_;
  std::set<std::string> shown_;
  std::string last_speaker_;
  std::string task_without_time_;
  bool shows_news_ = false;
  bool leaving_ = false;
};

}  // namespace

int chat_interactively(Invocation& invocation) {
  ChatSession(invocation, open_chat(invocation)).run();
  return 0;
}

}  // namespace karsa::cli
