#include "worker/probe.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxEntries = 1'000'000;
constexpr size_t kExamples = 3;

class Finding {
 public:
  Finding(std::string_view what, std::string_view consequence) : what_(what), consequence_(consequence) {}

  void add(const fs::path& relative) {
    if (++count_ <= kExamples) examples_.push_back(excerpt(relative.native(), 120));
  }

  void report(std::vector<std::string>& warnings) const {
    if (count_ == 0) return;
    const auto more = count_ > kExamples ? fmt::format(" and {} more", count_ - kExamples) : "";
    warnings.push_back(fmt::format("{}: {}{}. {}", what_, fmt::join(examples_, ", "), more, consequence_));
  }

 private:
  std::string_view what_;
  std::string_view consequence_;
  size_t count_ = 0;
  std::vector<std::string> examples_;
};

struct Findings {
  Finding foreign{"Other people's files", "Agents may be unable to read or change them; chown them if they should."};
  Finding set_id{
      "Setuid or setgid files",
      "They run with their owner's rights, and an agent could change them; remove the bit with `chmod ug-s`."};
  Finding sockets{"Sockets or named pipes", "They are hidden from agents."};
  Finding nested{
      "Nested repositories",
      "Only the top .git is protected: hooks that an agent plants in these would run when you use git there."};
  Finding dead_links{"Links that lead nowhere inside the sandbox", "Agents see only this folder and the system."};

  void inspect(const fs::path& path, const fs::path& relative) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) < 0) return;
    if (S_ISCHR(status.st_mode)) return sockets.add(relative);  // the sandbox has covered it with /dev/null
    if (status.st_uid != ::getuid()) foreign.add(relative);
    if (S_ISREG(status.st_mode) && (status.st_mode & (S_ISUID | S_ISGID)) != 0) set_id.add(relative);
    if (S_ISLNK(status.st_mode) && ::access(path.c_str(), F_OK) < 0) dead_links.add(relative);
    if (relative.filename() == ".git" && relative.has_parent_path()) nested.add(relative.parent_path());
  }
};

std::optional<std::string> check_git(const fs::path& folder) {
  const auto git = folder / ".git";
  if (!fs::exists(git))
    return "It is not the top of a git repository, so there is no .git to protect; if an agent makes one, read its "
           "hooks and config before you run git here.";
  std::string line;
  if (!fs::is_regular_file(git) || !std::getline(std::ifstream(git), line)) return std::nullopt;
  if (fs::exists(folder / trim(line.substr(line.find(':') + 1)))) return std::nullopt;
  return "Its .git file points outside the folder, so git commands will not work for agents.";
}

}  // namespace

std::vector<std::string> probe_folder(const fs::path& folder) {
  std::vector<std::string> warnings;
  if (::access(folder.c_str(), W_OK) < 0)
    warnings.emplace_back("The folder is not writable, so agents cannot add or remove files.");
  if (const auto warning = check_git(folder)) warnings.push_back(*warning);
  Findings found;
  size_t seen = 0;
  std::error_code stopped;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied), end;
       entry != end && ++seen <= kMaxEntries; entry.increment(stopped)) {
    found.inspect(entry->path(), entry->path().native().substr(folder.native().size() + 1));
  }
  for (const auto* finding : {&found.foreign, &found.set_id, &found.sockets, &found.nested, &found.dead_links})
    finding->report(warnings);
  if (stopped || seen > kMaxEntries) warnings.push_back(fmt::format("Only the first {} files were checked.", seen - 1));
  return warnings;
}

}  // namespace karsa
