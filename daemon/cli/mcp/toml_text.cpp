#include "cli/mcp/toml_text.hpp"

// Codex also takes what TOML 1.1 adds, such as an inline table over several lines.
#define TOML_ENABLE_UNRELEASED_FEATURES 1  // NOLINT(cppcoreguidelines-macro-usage): the library's switch
#include <toml++/toml.h>

#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace karsa::cli {
namespace {

using Lines = std::set<size_t>;  // counted from 1

toml::table parsed(std::string_view text) try {
  return toml::parse(without_bom(text));
} catch (const toml::parse_error& error) {
  fail(Reason::invalid, "line {} is not valid TOML ({})", error.source().begin.line, error.description());
}

toml::table& table_in(toml::table& parent, std::string_view key) {
  auto* table = parent.emplace<toml::table>(key).first->second.as_table();
  if (table == nullptr) fail(Reason::invalid, "`{}` is not a table", key);
  return *table;
}

void merge(toml::table& target, const json::object& patch) {
  for (const auto& [name, value] : patch) {
    const std::string_view key = name;
    if (value.is_null()) {
      target.erase(key);
    } else if (value.is_object()) {
      merge(table_in(target, key), value.get_object());
      if (table_in(target, key).empty()) target.erase(key);
    } else if (value.is_array()) {
      const auto items = JsonView(value).strings();
      toml::array array;
      array.insert(array.end(), items.begin(), items.end());
      target.insert_or_assign(key, std::move(array));
    } else {
      target.insert_or_assign(key, JsonView(value).string());
    }
  }
}

void add_lines(const toml::node& node, Lines& lines) {
  const auto* table = node.as_table();
  const bool has_own_lines = table != nullptr && !table->is_inline();
  for (size_t line = node.source().begin.line; line <= (has_own_lines ? node.source().begin : node.source().end).line;)
    lines.insert(line++);
  if (table == nullptr) return;
  for (const auto& [key, inner] : *table) add_lines(inner, lines);
}

// A table's heading takes the blank line before it along.
std::string without_table(std::string_view text, const toml::table& root, TomlTable table) {
  Lines dropped;
  if (const auto* node = root[table.group][table.name].node()) add_lines(*node, dropped);
  const auto body = without_bom(text);
  const auto lines = split(body, '\n');
  std::string kept(text.substr(0, text.size() - body.size()));
  for (size_t at = 0; at < lines.size(); ++at) {
    const bool leads_in = trim(lines[at]).empty() && dropped.contains(at + 2) && lines[at + 1].starts_with('[');
    if (!dropped.contains(at + 1) && !leads_in) kept.append(lines[at]).append(at + 1 < lines.size() ? "\n" : "");
  }
  return kept;
}

// Reads the edited text back, so that an unforeseen layout is refused and never damaged.
std::string verified(std::string edited, toml::table wanted, TomlTable table) {
  try {
    auto result = parsed(edited);
    table_in(result, table.group);
    table_in(wanted, table.group);
    if (result == wanted) return edited;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the same refusal follows
  }
  fail(Reason::invalid, "`{0}` is written in a way that cannot be edited; give each entry a [{0}.NAME] heading",
       table.group);
}

}  // namespace

json::value read_table(std::string_view text, TomlTable table) {
  const auto root = parsed(text);
  const auto* node = root[table.group][table.name].node();
  if (node == nullptr) return nullptr;
  std::ostringstream as_json;
  as_json << toml::json_formatter(*node);
  return parse_json_or_null(as_json.str());
}

std::string patch_table(std::string_view text, TomlTable table, const json::object& patch) {
  const auto root = parsed(text);
  auto wanted = root;
  auto& entry = table_in(table_in(wanted, table.group), table.name);
  merge(entry, patch);
  if (wanted == root) return std::string(text);

  toml::table alone;
  table_in(table_in(alone, table.group), table.name) = entry;
  table_in(table_in(alone, table.group), table.name).is_inline(false);
  auto edited = without_table(text, root, table);
  std::ostringstream block;
  if (!without_bom(edited).empty()) block << (edited.ends_with('\n') ? "\n" : "\n\n");
  block << toml::toml_formatter(alone, toml::format_flags::allow_unicode_strings) << '\n';
  edited += text.contains("\r\n") ? replace_all(block.str(), "\n", "\r\n") : block.str();
  return verified(std::move(edited), std::move(wanted), table);
}

std::string erase_table(std::string_view text, TomlTable table) {
  const auto root = parsed(text);
  auto wanted = root;
  table_in(wanted, table.group).erase(table.name);
  return verified(without_table(text, root, table), std::move(wanted), table);
}

}  // namespace karsa::cli
