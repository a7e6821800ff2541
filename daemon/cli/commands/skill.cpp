// karsa skill …
#include <fmt/format.h>

#include "base/file_content.hpp"
#include "base/utf8.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"
#include "cli/local_file.hpp"
#include "cli/source_folder.hpp"

namespace karsa::cli {
namespace {

// A link may lead anywhere, so it counts as none.
std::optional<fs::path> skill_file_in(const fs::path& folder) {
  for (const auto* name : {"SKILL.md", "skill.md", "SKILL.MD", "Skill.md"}) {
    std::error_code unreadable;
    if (fs::is_regular_file(fs::symlink_status(folder / name, unreadable))) return folder / name;
  }
  return std::nullopt;
}

bool is_generated(const fs::path& path) {
  return is_one_of(path.filename().native(), {".git", "node_modules", "__pycache__", ".venv"});
}

std::vector<fs::path> skills_below(const fs::path& top) {
  std::vector<fs::path> found;
  if (const auto file = skill_file_in(top)) found.push_back(*file);
  for (fs::recursive_directory_iterator entry(top, fs::directory_options::skip_permission_denied), end; entry != end;
       ++entry) {
    if (is_generated(*entry)) {
      entry.disable_recursion_pending();
    } else if (const auto file = entry->is_symlink() ? std::nullopt : skill_file_in(*entry)) {
      found.push_back(*file);
    }
  }
  std::ranges::sort(found);
  return found;
}

// A link is taken only if it leads to a file of `top` that is in no dot-folder, such as .git.
bool stays_inside(const fs::path& path, const fs::path& top) {
  std::error_code broken;
  const auto target = fs::canonical(path, broken);
  return fs::is_regular_file(target) && target.native().starts_with(top.native() + "/") &&
         (target == path || !target.native().substr(top.native().size()).contains("/."));
}

json::array files_beside(const fs::path& skill_file, const fs::path& top) {
  const auto folder = skill_file.parent_path();
  json::array files;
  size_t total = 0;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const auto& path = entry->path();
    const bool is_folder = fs::is_directory(entry->symlink_status());
    if (path.filename().native().starts_with('.') || is_generated(path) || (is_folder && skill_file_in(path))) {
      entry.disable_recursion_pending();
    } else if (!is_folder && !stays_inside(path, top)) {
      warn(fmt::format("note: left out {}, which is no file of this source", path.lexically_relative(top).native()));
    } else if (!is_folder && to_lower(path.filename().native()) != "skill.md") {
      total += fs::file_size(path);
      if (total > kMaxPackedBytes) fail(Reason::too_large, "a skill's files have at most 6 MB together");
      auto file = packed(read_given_file(path));
      merge_patch(file, {{"path", path.lexically_relative(folder).native()}, {"executable", is_executable(path)}});
      files.emplace_back(std::move(file));
    }
  }
  return files;
}

json::object with_its_folder(const fs::path& skill_file, const fs::path& top) {
  return {{"text", read_given_file(skill_file)},
          {"files", files_beside(skill_file, top)},
          {"name", to_utf8(skill_file.parent_path().filename().native())}};
}

std::string state_of(JsonView skill) { return skill["frontmatter"]["enabled"].is_true() ? "enabled" : "disabled"; }

json::value send_skill(Invocation& invocation, json::object params) {
  auto skill = invocation.call("karsa/skill/add", std::move(params));
  const auto fields = JsonView(skill)["frontmatter"];
  if (!fields["ignored"].items().empty())
    warn(fmt::format("note: {}: agents get only its name and description from the frontmatter, and not {}",
                     fields["_slug"].text(), fmt::join(fields["ignored"].strings(), ", ")));
  return skill;
}

// A lone file may lie anywhere, so only a folder's other files are taken along.
json::object read_skill(const std::string& given) {
  if (given == "-") return {{"text", read_given_file(given)}};
  if (fs::is_directory(given)) {
    const auto folder = fs::canonical(given);
    const auto file = skill_file_in(folder);
    if (!file) fail(Reason::not_found, "{} has no SKILL.md; `karsa skill import` looks in the folders below", given);
    return with_its_folder(*file, folder);
  }
  const auto path = fs::absolute(given).lexically_normal();
  const auto name = to_lower(path.filename().native()) == "skill.md" ? path.parent_path().filename() : path.stem();
  return {{"text", read_given_file(given)}, {"name", to_utf8(name.native())}};
}

int add(Invocation& invocation) {
  const auto skill = send_skill(invocation, read_skill(invocation.value("PATH")));
  const auto fields = JsonView(skill)["frontmatter"];
  return invocation.report(
      skill, fmt::format("Saved the skill {}, with {}. {}", fields["_slug"].text(),
                         counted(std::ssize(fields["files"].items()), "other file"),
                         fields["enabled"].is_true()
                             ? "Agents have it from their next turn."
                             : fmt::format("It is disabled until `karsa skill enable {}`.", fields["_slug"].text())));
}

// One that is refused does not keep the others out.
int import_all(Invocation& invocation) {
  const SourceFolder source(invocation.value("SOURCE"));
  const auto found = skills_below(source.path());
  if (found.empty()) fail(Reason::not_found, "{} has no SKILL.md", source.origin());
  json::array skills;
  for (const auto& file : found) {
    const auto place = file.lexically_relative(source.path());
    try {
      auto params = with_its_folder(file, source.path());
      params["source"] = to_utf8(fmt::format("{} ({})", source.origin(), place.native()));
      if (!place.has_parent_path()) params["name"] = to_utf8(fs::path(source.origin()).stem().native());
      skills.push_back(send_skill(invocation, std::move(params)));
    } catch (const std::exception& error) {
      warn(fmt::format("karsa: {}: {}", place.native(), error.what()));
    }
  }
  print_list(invocation, json::value(skills), {"SKILL", "STATE", "DESCRIPTION"}, [](JsonView skill) -> Row {
    return {skill["frontmatter"]["_slug"].string(), state_of(skill), skill["frontmatter"]["description"].string()};
  });
  if (!skills.empty())
    warn("Read one with `karsa skill show NAME`, and give it to the agents with `karsa skill enable NAME`.");
  return skills.size() == found.size() ? 0 : 1;
}

int list(Invocation& invocation) {
  return print_list(invocation, json::value(invocation.list_all("skill")), {"SKILL", "STATE", "FILES", "DESCRIPTION"},
                    [](JsonView skill) -> Row {
                      const auto fields = skill["frontmatter"];
                      return {fields["_slug"].string(), state_of(skill), std::to_string(fields["files"].items().size()),
                              fields["description"].string()};
                    });
}

void print_skill(JsonView skill) {
  const auto fields = skill["frontmatter"];
  const auto file_line = [](JsonView file) {
    return fmt::format("{} ({} bytes{})", file["path"].text(), file["size"].integer(),
                       file["executable"].is_true() ? ", executable" : "");
  };
  print_fields({{"skill", fields["_slug"].string()},
                {"state", state_of(skill)},
                {"version", fields["version"].string()},
                {"source", fields["source"].string()},
                {"written by", fields["_authors"] ? "an agent" : ""},
                {"description", fields["description"].string()},
                {"files", lines_of(fields["files"], file_line)},
                {"dropped", joined(fields["ignored"].strings(), ", ")}});
  say("\n" + std::string(trim(skill["body"].text())));
}

int show(Invocation& invocation) {
  if (invocation.has("FILE"))
    return print_file(invocation, invocation.call("karsa/skill/read", {{"id", invocation.value("SKILL")},
                                                                       {"path", invocation.value("FILE")}}));
  const auto skill = get_named(invocation, "skill", "SKILL");
  if (!invocation.printed_json(skill)) print_skill(skill);
  return 0;
}

// Its agent may rewrite a skill at any time, so a person has to see or to name the version that they mean.
int enable(Invocation& invocation) {
  const auto skill = get_named(invocation, "skill", "SKILL");
  const auto fields = JsonView(skill)["frontmatter"];
  if (!invocation.has("--if-version") && !invocation.endpoint().is_sandbox() && !fields["enabled"].is_true() &&
      (invocation.can_ask() || fields["_authors"])) {
    if (!invocation.has("--yes") && !invocation.has("--json")) print_skill(skill);
    invocation.confirm(fmt::format("Have every agent here follow {}?", fields["_slug"].text()));
  }
  const auto version = invocation.has("--if-version") ? invocation.value("--if-version") : fields["version"].string();
  return invocation.report(invocation.call("karsa/skill/enable", {{"id", skill.at("id")}, {"version", version}}),
                           "Enabled. Agents have it from their next turn.");
}

int disable(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/skill/disable", {{"id", invocation.value("SKILL")}}),
                           "Disabled, from each agent's next turn.");
}

int remove(Invocation& invocation) { return delete_named(invocation, "skill", "SKILL", "_slug"); }

}  // namespace

Commands skill_commands() {
  const Argument skill{"SKILL", required, "Its name"};
  return {
      {"skill", "Instructions that every agent of a project can take up"},
      {"skill add",
       "Add a skill of your own, or replace the one of that name",
       {{"PATH", required, "A folder with a SKILL.md and its other files, one file alone, or - for standard input"}},
       add},
      {"skill import",
       "Take every skill in a repository or folder, disabled",
       {{"SOURCE", required, "owner/repo on GitHub, a git URL with an optional #branch, or a folder"}},
       import_all},
      {"skill list", "List the skills", {}, list},
      {"skill show",
       "Show a skill, or one of its files",
       {skill, {"FILE", optional, "Such as scripts/check.sh"}},
       show},
      {"skill enable",
       "Give a skill to the agents",
       {skill, {"--if-version", optional, "Only if it still has this version, which `show` gave"}},
       enable},
      {"skill disable", "Take a skill from the agents, and keep it", {skill}, disable},
      {"skill remove", "Delete a skill", {skill}, remove}};
}

}  // namespace karsa::cli
