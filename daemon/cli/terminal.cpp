#include "cli/terminal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>

#include "base/text.hpp"
#include "base/time.hpp"

namespace karsa::cli {

bool is_terminal(FILE* stream) { return ::isatty(::fileno(stream)) != 0; }

size_t terminal_columns(FILE* stream) {
  winsize size{};
  return ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

size_t terminal_rows(FILE* stream) {
  winsize size{};
  return ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : 24;
}

std::vector<std::string> wrapped(std::string_view text, size_t columns) {
  std::vector<std::string> rows;
  const auto safe = replace_all(printable(text), "\t", "    ");
  for (auto line : split(safe, '\n')) {
    do {
      const auto space = line.size() > columns ? line.rfind(' ', columns) : std::string_view::npos;
      rows.emplace_back(first_bytes(line, std::min(space, columns)));
      line.remove_prefix(rows.back().size() + (space == std::string_view::npos ? 0 : 1));
    } while (!line.empty());
  }
  return rows;
}

std::string styled(std::string_view text, Style style, FILE* stream) {
  const char* no_color = std::getenv("NO_COLOR");
  if (style == Style::plain || !is_terminal(stream) || (no_color != nullptr && *no_color != '\0'))
    return printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), printable(text));
}

void write_raw(FILE* stream, std::string_view bytes) {
  std::fwrite(bytes.data(), 1, bytes.size(), stream);
  std::fflush(stream);
}

void say(std::string_view text) { write_raw(stdout, printable(text) + "\n"); }
void warn(std::string_view text) { write_raw(stderr, printable(text) + "\n"); }
void print_json(const json::value& value) { write_raw(stdout, printable(json::serialize(value)) + "\n"); }

std::string format_table(const Row& header, const std::vector<Row>& rows) {
  const bool aligned = is_terminal(stdout);
  std::vector<Row> lines(aligned ? 1 : 0, header);
  lines.insert(lines.end(), rows.begin(), rows.end());
  std::vector<size_t> widths(header.size());
  for (auto& line : lines) {
    for (size_t column = 0; column < line.size(); ++column) {
      line[column] = one_line(line[column], aligned ? 70 : SIZE_MAX);
      widths[column] = std::max(widths[column], width_of(line[column]));
    }
  }
  std::string table;
  for (const auto& line : lines) {
    std::string text;
    for (size_t column = 0; column + 1 < line.size(); ++column) {
      text += line[column] + (aligned ? std::string(widths[column] - width_of(line[column]) + 2, ' ') : "\t");
    }
    text += line.back();
    table += (aligned && table.empty() ? styled(text, Style::dim) : text) + "\n";
  }
  return table;
}

void print_table(const Row& header, const std::vector<Row>& rows) { write_raw(stdout, format_table(header, rows)); }

void print_fields(const std::vector<std::pair<std::string, std::string>>& fields) {
  size_t width = 0;
  for (const auto& field : fields) width = std::max(width, field.first.size() + 2);
  std::string text;
  for (const auto& [name, value] : fields) {
    if (value.empty()) continue;
    text += styled(fmt::format("{:{}}", name, width), Style::dim) +
            replace_all(printable(value), "\n", "\n" + std::string(width, ' ')) + "\n";
  }
  write_raw(stdout, text);
}

std::string age_of(JsonView timestamp) {
  const auto time = from_timestamp(timestamp.text());
  return time ? roughly(std::max<Duration>(system_time() - *time, std::chrono::seconds(1))) + " ago" : "";
}

void ProgressLine::show(std::string_view text) {
  if (std::exchange(shown_, text) == text) return;
  if (!is_terminal(stderr)) return warn(one_line(text, SIZE_MAX));
  write_raw(stderr, "\r\x1b[K" + styled(one_line(text, terminal_columns(stderr) - 1), Style::dim, stderr));
}

void ProgressLine::clear() {
  if (!std::exchange(shown_, {}).empty() && is_terminal(stderr)) write_raw(stderr, "\r\x1b[K");
}

std::optional<std::string> ask_line(std::string_view prompt) {
  write_raw(stderr, printable(prompt) + " ");
  std::string answer;
  if (!std::getline(std::cin, answer)) return std::nullopt;
  return std::string(trim(answer));
}

bool ask_yes_or_no(std::string_view question, bool by_default) {
  const auto answer = ask_line(fmt::format("{} {}", question, by_default ? "[Y/n]" : "[y/N]"));
  return answer && (answer->empty() ? by_default : is_one_of(to_lower(*answer), {"y", "yes"}));
}

std::string ask_secret(const std::string& prompt) {
  const char* typed = ::getpass(prompt.c_str());
  return typed == nullptr ? "" : typed;
}

}  // namespace karsa::cli
