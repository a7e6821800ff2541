// The line that is being typed in `karsa chat`. It is fed a terminal's bytes and does no I/O, so that replies can be
// drawn around it at any moment. A paste stays one message, with its newlines and tabs.
#pragma once

#include <string>
#include <vector>

namespace karsa::cli {

class LineEditor {
 public:
  // Returns the lines that were entered.
  std::vector<std::string> feed(std::string_view bytes);
  // After Ctrl-C or Ctrl-D on an empty line.
  bool wants_to_leave() const { return leaving_; }

  std::string_view before_cursor() const { return std::string_view(text_).substr(0, cursor_); }
  std::string_view after_cursor() const { return std::string_view(text_).substr(cursor_); }

 private:
  void press(std::string_view key, std::vector<std::string>& entered);
  void move(std::string_view key);
  void insert(std::string_view text);
  void erase(size_t from, size_t to);
  void recall(size_t entry);
  size_t previous() const;
  size_t next() const;

  std::string text_;
  size_t cursor_ = 0;
  std::string unread_;                    // the start of an escape sequence
  std::vector<std::string> history_{""};  // the last entry is the new line
  size_t recalled_ = 0;
  bool pasting_ = false;
  bool after_return_ = false;
  bool leaving_ = false;
};

}  // namespace karsa::cli
