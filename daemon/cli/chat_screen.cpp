#include "cli/chat_screen.hpp"

#include <editline/readline.h>
#include <termios.h>
#include <unistd.h>

#include <clocale>
#include <csignal>

#include "cli/terminal.hpp"

namespace karsa::cli {
namespace {

constexpr std::string_view kPrompt = "> ";

// libedit's callback and the signal handler take no argument to carry these in.
std::vector<std::optional<std::string>> typed_lines;
termios terminal_before;

void take_line(char* line) {
  typed_lines.push_back(line == nullptr ? std::nullopt : std::optional<std::string>(line));
  std::free(line);
}

void leave(int /*signal*/) {
  ::tcsetattr(STDIN_FILENO, TCSANOW, &terminal_before);
  ::_exit(::write(STDOUT_FILENO, "\n", 1) == 1 ? 0 : 1);
}

}  // namespace

ChatScreen::ChatScreen() : interactive_(is_terminal(stdin) && is_terminal(stdout)) {
  if (!interactive_) return;
  std::setlocale(LC_CTYPE, "C.UTF-8");
  ::tcgetattr(STDIN_FILENO, &terminal_before);
  rl_catch_signals = 0;
  ::rl_callback_handler_install(kPrompt.data(), take_line);
  for (const int signal : {SIGINT, SIGTERM}) ::signal(signal, leave);
}

ChatScreen::~ChatScreen() {
  if (!interactive_) return;
  erase(0);
  ::rl_callback_handler_remove();
  ::tcsetattr(STDIN_FILENO, TCSANOW, &terminal_before);
}

// From where the cursor is in the typed text, back to where the status line starts.
void ChatScreen::erase(size_t typed_columns) {
  const auto rows =
      (kPrompt.size() + typed_columns) / terminal_columns(stdout) + (std::exchange(status_shown_, false) ? 1 : 0);
  write_raw(stdout, rows == 0 ? "\r\x1b[J" : fmt::format("\r\x1b[{}A\x1b[J", rows));
}

void ChatScreen::draw() {
  if (interactive_) erase(width_of(std::string_view(rl_line_buffer, static_cast<size_t>(rl_point))));
  write_raw(stdout, std::exchange(unprinted_, {}));
  if (!interactive_) return;
  status_shown_ = !status_.empty();
  if (status_shown_) write_raw(stdout, status_ + "\n");
  ::rl_forced_update_display();
}

std::vector<std::string> ChatScreen::read() {
  std::vector<std::string> lines;
  if (!interactive_) {
    std::array<char, 65536> chunk{};
    const auto size = ::read(STDIN_FILENO, chunk.data(), chunk.size());
    input_ended_ = size <= 0;
    lines_.feed(input_ended_ ? "\n" : std::string_view(chunk.data(), static_cast<size_t>(size)),
                [&](auto line) { lines.emplace_back(line); });
    return lines;
  }
  ::rl_callback_read_char();
  for (auto& line : std::exchange(typed_lines, {})) {
    input_ended_ = !line;
    if (!line) break;
    // The line comes back as a message, so what was typed goes.
    erase(width_of(*line) + terminal_columns(stdout));
    if (!trim(*line).empty()) ::add_history(line->c_str());
    lines.push_back(std::move(*line));
    rl_point = 0;
  }
  return lines;
}

}  // namespace karsa::cli
