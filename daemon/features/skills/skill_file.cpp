#include "features/skills/skill_file.hpp"

#include <yaml.h>

#include <map>
#include <memory>

#include "base/error.hpp"
#include "base/file_content.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxFileBytes = size_t{128} * 1024;
constexpr size_t kMaxFrontmatterBytes = size_t{16} * 1024;
constexpr size_t kMaxDescriptionBytes = 4096;
constexpr int kMaxBrackets = 200;

// A field that is no text has an empty value.
using Fields = std::map<std::string, std::string>;

// Aliases are never expanded, so the work stays in proportion to the text.
std::optional<Fields> parse_mapping(std::string_view yaml) {
  yaml_parser_t parser;
  yaml_document_t document;
  ::yaml_parser_initialize(&parser);
  ::yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(yaml.data()), yaml.size());
  const bool is_loaded = ::yaml_parser_load(&parser, &document) != 0;
  ::yaml_parser_delete(&parser);
  if (!is_loaded) return std::nullopt;
  const std::unique_ptr<yaml_document_t, void (*)(yaml_document_t*)> owner(&document, ::yaml_document_delete);
  const auto* root = ::yaml_document_get_root_node(&document);
  if (root == nullptr || root->type != YAML_MAPPING_NODE) return std::nullopt;
  const auto text_at = [&](int index) {
    const auto* node = ::yaml_document_get_node(&document, index);
    return node->type == YAML_SCALAR_NODE
               ? std::string_view(reinterpret_cast<const char*>(node->data.scalar.value), node->data.scalar.length)
               : "";
  };
  Fields fields;
  for (const auto& pair : std::span(root->data.mapping.pairs.start, root->data.mapping.pairs.top))
    fields.emplace(text_at(pair.key), text_at(pair.value));
  return fields;
}

// The CLIs accept lines such as `description: Use when: ...`, which are not YAML, and so people write them.
Fields parse_field_by_field(std::string_view yaml) {
  std::vector<std::string> entries;
  for (const auto line : split(yaml, '\n')) {
    if (entries.empty() || (!line.empty() && !std::string_view(" \t").contains(line.front()))) entries.emplace_back();
    entries.back() += fmt::format("{}\n", line);
  }
  Fields fields;
  for (const auto& entry : entries) {
    const auto colon = entry.find(':');
    if (auto parsed = parse_mapping(entry)) {
      fields.merge(*parsed);
    } else if (colon != std::string::npos && !entry.starts_with('#')) {
      fields.emplace(trim(entry.substr(0, colon)), entry.substr(colon + 1));
    }
  }
  return fields;
}

std::string on_one_line(std::string text) {
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  text.erase(std::unique(text.begin(), text.end(), [](char one, char next) { return one == ' ' && next == ' '; }),
             text.end());
  return printable(trim(text));
}

}  // namespace

SkillFile read_skill_file(std::string_view saved) {
  if (saved.size() > kMaxFileBytes)
    fail(Reason::too_large, "SKILL.md has at most 128 KiB; move the details into files beside it");
  const auto text = as_clean_text(saved);
  const auto lines = split(trim(text), '\n');
  const auto is_rule = [](std::string_view line) { return line.starts_with("---") && trim(line) == "---"; };
  const auto closing =
      !lines.empty() && is_rule(lines.front()) ? std::find_if(lines.begin() + 1, lines.end(), is_rule) : lines.end();
  if (closing == lines.end())
    fail(Reason::invalid, "SKILL.md must start with a `name:` and a `description:` between two lines of ---");
  const std::string_view yaml(lines[1].begin(), closing->begin());
  if (yaml.size() > kMaxFrontmatterBytes) fail(Reason::too_large, "the frontmatter of SKILL.md has at most 16 KiB");
  // libyaml's time grows with the square of the depth.
  if (std::ranges::count(yaml, '[') + std::ranges::count(yaml, '{') > kMaxBrackets)
    fail(Reason::too_large, "the frontmatter of SKILL.md has at most {} opening brackets", kMaxBrackets);
  auto parsed = parse_mapping(yaml);
  auto fields = parsed ? std::move(*parsed) : parse_field_by_field(yaml);

  SkillFile file{on_one_line(fields["name"]), on_one_line(fields["description"]),
                 text.substr(static_cast<size_t>(closing->data() + closing->size() - text.data()))};
  file.instructions.erase(0, file.instructions.find_first_not_of('\n'));
  if (file.description.empty())
    fail(Reason::invalid, "SKILL.md needs a `description:`, as text, that says when to use the skill");
  if (file.description.size() > kMaxDescriptionBytes)
    fail(Reason::too_large, "a skill's description has at most 4 KiB, since every request to a model carries it");
  for (const auto& [name, value] : fields) {
    if (!is_one_of(name, {"name", "description"})) file.ignored.push_back(one_line(name, 60));
  }
  return file;
}

// A JSON string is a YAML one too. Some readers end the frontmatter at any ---, even in the middle of a line.
std::string write_skill_file(const SkillFile& file) {
  const auto quoted = [](std::string_view text) {
    return replace_all(json::serialize(json::value(text)), "--", "-\\u002d");
  };
  return fmt::format("---\nname: {}\ndescription: {}\n---\n\n{}", quoted(file.name), quoted(file.description),
                     file.instructions);
}

}  // namespace karsa
