#include "cli/line_editor.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace karsa::cli {
namespace {

// The length of the key that the bytes start with, or 0 if more of it is to come.
size_t key_length(std::string_view bytes) {
  if (!bytes.starts_with('\x1b')) return 1;
  if (bytes.size() < 2) return 0;
  if (bytes[1] != '[' && bytes[1] != 'O') return 2;
  return bytes.find_first_not_of("0123456789;", 2) + 1;
}

}  // namespace

std::vector<std::string> LineEditor::feed(std::string_view bytes) {
  unread_ += bytes;
  std::vector<std::string> entered;
  std::string_view rest = unread_;
  while (const auto length = rest.empty() ? 0 : key_length(rest)) {
    const auto key = rest.substr(0, length);
    rest.remove_prefix(length);
    if (!std::exchange(after_return_, key == "\r") || key != "\n") press(key, entered);
  }
  unread_.erase(0, unread_.size() - rest.size());
  return entered;
}

void LineEditor::press(std::string_view key, std::vector<std::string>& entered) {
  const bool is_return = is_one_of(key, {"\r", "\n"});
  if (is_one_of(key, {"\x1b[200~", "\x1b[201~"})) {
    pasting_ = key == "\x1b[200~";
  } else if ((is_return && pasting_) || key == "\x1b\r") {
    insert("\n");
  } else if (key == "\t" || (static_cast<unsigned char>(key[0]) >= ' ' && key != "\x7f")) {
    insert(key);
  } else if (pasting_) {
    return;  // what is pasted presses no keys
  } else if (is_return) {
    entered.push_back(text_);
    history_.back() = text_;
    if (!trim(text_).empty()) history_.emplace_back();
    recalled_ = history_.size() - 1;
    erase(0, text_.size());
  } else if (is_one_of(key, {"\x03", "\x04"}) && text_.empty()) {
    leaving_ = true;
  } else {
    move(key);
  }
}

// The keys of readline's default mode that people reach for.
void LineEditor::move(std::string_view key) {
  if (is_one_of(key, {"\x1b[D", "\x1bOD", "\x02"})) cursor_ = previous();
  if (is_one_of(key, {"\x1b[C", "\x1bOC", "\x06"})) cursor_ = next();
  if (is_one_of(key, {"\x1b[H", "\x1bOH", "\x1b[1~", "\x01"})) cursor_ = 0;
  if (is_one_of(key, {"\x1b[F", "\x1bOF", "\x1b[4~", "\x05"})) cursor_ = text_.size();
  if (is_one_of(key, {"\x1b[A", "\x1bOA", "\x10"}) && recalled_ > 0) recall(recalled_ - 1);
  if (is_one_of(key, {"\x1b[B", "\x1bOB", "\x0e"}) && recalled_ + 1 < history_.size()) recall(recalled_ + 1);
  if (is_one_of(key, {"\x7f", "\b"})) erase(previous(), cursor_);
  if (is_one_of(key, {"\x1b[3~", "\x04"})) erase(cursor_, next());
  if (key == "\x03") erase(0, text_.size());
  if (key == "\x15") erase(0, cursor_);
  if (key == "\x0b") erase(cursor_, text_.size());
  if (key == "\x17") erase(before_cursor().rfind(' ', before_cursor().find_last_not_of(' ')) + 1, cursor_);
}

void LineEditor::insert(std::string_view text) {
  text_.insert(cursor_, text);
  cursor_ += text.size();
}

void LineEditor::erase(size_t from, size_t to) {
  text_.erase(from, to - from);
  cursor_ = from;
}

void LineEditor::recall(size_t entry) {
  if (recalled_ + 1 == history_.size()) history_.back() = text_;
  text_ = history_[recalled_ = entry];
  cursor_ = text_.size();
}

size_t LineEditor::previous() const { return cursor_ == 0 ? 0 : first_bytes(text_, cursor_ - 1).size(); }

size_t LineEditor::next() const {
  return after_cursor().empty() ? cursor_ : text_.size() - last_bytes(text_, after_cursor().size() - 1).size();
}

}  // namespace karsa::cli
