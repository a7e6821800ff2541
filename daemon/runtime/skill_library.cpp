#include "runtime/skill_library.hpp"

#include <fcntl.h>

#include "base/fd.hpp"
#include "features/skills/skills.hpp"

namespace karsa {
namespace {

// The versions on the disk, by name. What an earlier daemon wrote may not have reached it, and is written again.
using Versions = std::map<std::string, std::string>;

// A sandbox that is at work sees the old folder or the new, never a part of one.
void put_in_place(const std::vector<SkillPart>& parts, const fs::path& place, const fs::path& scratch) {
  fs::remove_all(scratch);
  for (const auto& part : parts) {
    const auto path = scratch / part.path;
    fs::create_directories(path.parent_path());
    replace_file(path, part.bytes, part.is_executable ? 0700 : 0600);
  }
  check(::renameat2(AT_FDCWD, scratch.c_str(), AT_FDCWD, place.c_str(), fs::exists(place) ? RENAME_EXCHANGE : 0),
        "replace " + place.string());
  fs::remove_all(scratch);
}

void align(Database& db, const std::vector<Document>& skills, const fs::path& library, Versions& written) {
  const auto folder = library / "skills";
  fs::create_directories(folder);
  for (const auto& skill : skills) {
    if (written[skill.slug()] == skill["version"].text()) continue;
    written.erase(skill.slug());
    put_in_place(parts_of_skill(db, skill.id), folder / skill.slug(), library.native() + "-draft");
    written[skill.slug()] = skill["version"].text();
  }
  for (const auto& entry : fs::directory_iterator(folder)) {
    const auto name = entry.path().filename().string();
    if (std::ranges::contains(skills, name, &Document::slug)) continue;
    written.erase(name);
    fs::remove_all(entry);
  }
}

}  // namespace

std::optional<fs::path> align_library(const Context& context, const ProjectId& project) {
  static std::mutex aligning;
  static std::map<ProjectId, Versions> written;
  // The store is read under the lock, so that a slower launch cannot put an older version back.
  const std::lock_guard lock(aligning);
  const auto library = context.folders.project(project) / "library";
  std::vector<Document> skills;
  context.store.read_here([&](Transaction& tx) {
    skills = enabled_skills(tx.db, project);
    if (!skills.empty() || fs::exists(library)) align(tx.db, skills, library, written[project]);
  });
  return skills.empty() ? std::nullopt : std::optional(library);
}

}  // namespace karsa
