// All that the CLI shows and asks. Text from the daemon may be an agent's, so it is shown only as text.
#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/printable.hpp"

namespace karsa::cli {

enum class Style : uint8_t { plain = 0, bold = 1, dim = 2, red = 31, green = 32, yellow = 33 };
// Plain where the stream is no terminal, or NO_COLOR is set.
std::string styled(std::string_view text, Style style, FILE* stream = stdout);

bool is_terminal(FILE* stream);
size_t terminal_columns(FILE* stream);
size_t terminal_rows(FILE* stream);
void write_raw(FILE* stream, std::string_view bytes);

// The text made printable, as rows of at most `columns`, broken at spaces where it can be.
std::vector<std::string> wrapped(std::string_view text, size_t columns);

// Each ends the line.
void say(std::string_view text);
void warn(std::string_view text);
void print_json(const json::value& value);

using Row = std::vector<std::string>;
// Aligned under its header on a terminal; otherwise tab-separated, without the header.
std::string format_table(const Row& header, const std::vector<Row>& rows);
void print_table(const Row& header, const std::vector<Row>& rows);
// Names and values, one pair a line. Empty values are left out.
void print_fields(const std::vector<std::pair<std::string, std::string>>& fields);
// Such as "5 min ago".
std::string age_of(JsonView timestamp);

// One line on standard error, rewritten in place on a terminal.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }
  void show(std::string_view text);
  void clear();

 private:
  std::string shown_;
};

// Trimmed; nothing at the end of input.
std::optional<std::string> ask_line(std::string_view prompt);
bool ask_yes_or_no(std::string_view question, bool by_default);
// Without echo.
std::string ask_secret(const std::string& prompt);

}  // namespace karsa::cli
