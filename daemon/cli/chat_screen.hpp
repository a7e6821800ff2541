// The screen of `karsa chat`: what has been said scrolls up, above one line for what is happening and one to type in.
// Where input or output is no terminal, it is plain lines in and plain lines out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "cli/line_editor.hpp"
#include "cli/raw_terminal.hpp"

namespace karsa::cli {

class ChatScreen {
 public:
  ChatScreen();
  ChatScreen(const ChatScreen&) = delete;
  ~ChatScreen();

  bool is_interactive() const { return interactive_; }
  // Both take text that is ready for the terminal, and show it at the next `draw`.
  void print(std::string_view lines) { unprinted_.append(lines).push_back('\n'); }
  void set_status(std::string line) { status_ = std::move(line); }
  void draw();

  // Call when standard input is readable. Returns the lines that were completed.
  std::vector<std::string> read();
  bool input_ended() const { return input_ended_; }

 private:
  std::string erasure() const;
  std::string typed_line() const;

  bool interactive_;
  std::optional<RawTerminal> raw_;
  bool input_ended_ = false;
  bool status_shown_ = false;
  std::string unprinted_;
  std::string status_;
  LineBuffer lines_;
  LineEditor editor_;
};

}  // namespace karsa::cli
