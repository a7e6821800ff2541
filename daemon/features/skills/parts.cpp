#include "features/skills/parts.hpp"

#include <set>

#include "base/file_content.hpp"
#include "base/text.hpp"
#include "features/skills/skill_file.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxParts = 500;
constexpr size_t kMaxPathBytes = 200;

std::string parts_id(std::string_view skill) { return fmt::format("parts_of_{}", skill); }

// A CLI would load a second SKILL.md, or a plugin in a dot-folder, with settings that Karsa has not read.
void check_path(const std::string& path) {
  require_inner_path(path);
  if (path.size() > kMaxPathBytes) fail(Reason::too_large, "a path in a skill has at most 200 bytes: {}", path);
  if (("/" + path).contains("/.") || ("/" + to_lower(path) + "/").contains("/skill.md/"))
    fail(Reason::invalid, "a skill has no dot-files and only one SKILL.md; leave out {}", path);
}

SkillPart part_from(JsonView file) { return {file["path"].string(), unpacked(file), file["executable"].is_true()}; }

}  // namespace

std::vector<SkillPart> read_parts(JsonView given) {
  static const Field shape{.type = JsonType::array,
                           .inner = {{.type = JsonType::object,
                                      .inner = {{.name = "path", .required = true},
                                                {.name = "text"},
                                                {.name = "base64"},
                                                {.name = "executable", .type = JsonType::boolean}}}}};
  check_value(shape, given.value(), "files");
  if (given.items().size() > kMaxParts) fail(Reason::too_large, "a skill has at most {} files", kMaxParts);
  std::vector<SkillPart> parts;
  std::set<fs::path> paths;
  size_t total = 0;
  for (const JsonView file : given.items()) {
    auto& part = parts.emplace_back(part_from(file));
    check_path(part.path);
    if (!paths.emplace(part.path).second) fail(Reason::invalid, "{} is given twice", part.path);
    // A script whose first line ends in a carriage return does not start. Data keeps its bytes.
    if (file["text"] && part.path.ends_with(".md")) {
      part.bytes = as_clean_text(part.bytes);
    } else if (file["text"] && without_bom(part.bytes).starts_with("#!")) {
      part.bytes = with_plain_lines(part.bytes);
    }
    total += part.bytes.size();
  }
  if (total > kMaxPackedBytes) fail(Reason::too_large, "a skill's files have at most 6 MB together");
  for (const auto& path : paths) {
    for (auto folder = path.parent_path(); !folder.empty(); folder = folder.parent_path()) {
      if (paths.contains(folder)) fail(Reason::invalid, "{} is given as a file and as a folder", folder.native());
    }
  }
  std::ranges::sort(parts, {}, &SkillPart::path);
  return parts;
}

json::array to_json(const std::vector<SkillPart>& parts) {
  json::array files;
  for (const auto& part : parts) {
    json::object file{{"path", part.path}, {"executable", part.is_executable}};
    merge_patch(file, packed(part.bytes));
    files.emplace_back(std::move(file));
  }
  return files;
}

void store_parts(Database& db, const Document& skill, const std::vector<SkillPart>& parts) {
  delete_parts(db, skill);
  db.execute("INSERT INTO document (id, project, collection, frontmatter, body) VALUES (?, ?, 'skill-parts', '{}', ?)",
             {parts_id(skill.id), skill.project, json::serialize(to_json(parts))});
}

void delete_parts(Database& db, const Document& skill) {
  db.execute("DELETE FROM document WHERE id = ?", {parts_id(skill.id)});
}

std::vector<SkillPart> parts_of_skill(Database& db, std::string_view id) {
  const auto skill = get_document(db, id);
  std::vector<SkillPart> parts{
      {"SKILL.md", write_skill_file({skill.slug(), skill["description"].string(), skill.body})}};
  const auto stored = parse_json(get_document(db, parts_id(id)).body, "a skill's files");
  std::ranges::transform(stored.as_array(), std::back_inserter(parts), part_from);
  return parts;
}

}  // namespace karsa
