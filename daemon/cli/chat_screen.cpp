#include "cli/chat_screen.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "cli/terminal.hpp"

namespace karsa::cli {
namespace {

constexpr std::string_view kPrompt = "> ";
constexpr std::string_view kMarkPastes = "\x1b[?2004h";
constexpr std::string_view kStopMarkingPastes = "\x1b[?2004l";

std::string shown(std::string_view typed, size_t columns) {
  return one_line(replace_all(std::string(typed), "\n", "↵"), columns);
}

}  // namespace

ChatScreen::ChatScreen() : interactive_(is_terminal(stdin) && is_terminal(stdout)) {
  if (interactive_) raw_.emplace(kMarkPastes, kStopMarkingPastes);
}

ChatScreen::~ChatScreen() { write_raw(stdout, erasure() + unprinted_); }

// Neither line ever wraps, so the cursor is at most one row below where they start.
std::string ChatScreen::erasure() const { return !interactive_ ? "" : status_shown_ ? "\r\x1b[A\x1b[J" : "\r\x1b[J"; }

// Scrolled sideways, so that the cursor stays in view.
std::string ChatScreen::typed_line() const {
  const auto room = std::max<size_t>(terminal_columns(stdout), 10) - kPrompt.size() - 1;
  auto before = last_bytes(editor_.before_cursor(), 4 * room);
  while (width_of(shown(before, SIZE_MAX)) >= room) before = last_bytes(before, before.size() - 1);
  const auto left = shown(before, SIZE_MAX);
  const auto right = shown(first_bytes(editor_.after_cursor(), 4 * room), room - width_of(left));
  return fmt::format("{}{}{}\r\x1b[{}C", kPrompt, left, right, kPrompt.size() + width_of(left));
}

void ChatScreen::draw() {
  auto output = erasure() + std::exchange(unprinted_, {});
  status_shown_ = interactive_ && !status_.empty();
  if (status_shown_) output += status_ + "\n";
  write_raw(stdout, interactive_ ? output + typed_line() : output);
}

std::vector<std::string> ChatScreen::read() {
  std::string chunk(65536, '\0');
  chunk.resize(static_cast<size_t>(std::max<ssize_t>(::read(STDIN_FILENO, chunk.data(), chunk.size()), 0)));
  std::vector<std::string> lines;
  if (interactive_) {
    lines = editor_.feed(chunk);
  } else {
    lines_.feed(chunk.empty() ? "\n" : chunk, [&](auto line) { lines.emplace_back(line); });
  }
  input_ended_ = chunk.empty() || editor_.wants_to_leave();
  return lines;
}

}  // namespace karsa::cli
