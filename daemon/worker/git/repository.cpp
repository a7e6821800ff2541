#include "worker/git/repository.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/git_jobs.hpp"
#include "base/ids.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kQuotedErrorBytes = 1000;

// They say how files and objects are stored, and name no program or path.
constexpr const char* kHarmlessKeys =
    R"(^(core\.(filemode|autocrlf|eol|symlinks|ignorecase|sharedrepository)|extensions\.(objectformat|refstorage))$)";

constexpr const char* kOwnSettings = R"([core]
repositoryformatversion = 1
bare = false
hooksPath = /dev/null
fsmonitor = false
commitGraph = false
multiPackIndex = false
splitIndex = false
untrackedCache = false
quotePath = false
logAllRefUpdates = true
fsync = reference
[checkout]
workers = 0
[pack]
useBitmaps = false
[protocol]
allow = never
)";

[[noreturn]] void fail_as(std::string_view command, const Finished& finished) {
  fail(Reason::conflict, "git {} failed: {}", command, last_bytes(trim(finished.errors), kQuotedErrorBytes));
}

// A .git file and `commondir` each hold a path.
fs::path followed(const fs::path& file, std::string_view prefix) {
  const auto content = content_if_any(file);
  return content.starts_with(prefix) ? file.parent_path() / trim(std::string_view(content).substr(prefix.size()))
                                     : file;
}

// Git would do this with chmod and the setgid bit, which a sandbox may refuse.
void share_new_files(const std::string& how) {
  if (is_one_of(how, {"0", "false", "no", "off", "umask"})) return;
  const auto mode = how.starts_with('0') ? static_cast<mode_t>(std::strtoul(how.c_str(), nullptr, 8)) : 0664U;
  ::umask(~(mode | ((mode & 0444U) >> 2U)) & 0077U);
}

}  // namespace

Repository::Repository(fs::path top)
    : top_(std::move(top)), git_folder_(followed(top_ / ".git", "gitdir:")), private_("/tmp/git-" + random_text(10)) {
  shared_ = fs::is_directory(git_folder_ / "objects") ? git_folder_ : followed(git_folder_ / "commondir", "");
  if (!fs::is_directory(objects()) || !fs::exists(git_folder_ / "HEAD")) {
    if (top_ == kWorkspacePlace)
      fail(Reason::conflict,
           "the workspace's .git is gone or broken; copy out what you need with `karsa agent exec --workspace`, and "
           "remove it with --discard");
    fail(Reason::invalid, "{} is not the top of a git repository that lies wholly inside it; see `git init`",
         top_.string());
  }
  if (const auto lender = content_if_any(objects() / "info/alternates");
      top_ != kWorkspacePlace && !trim(lender).empty() && !lender.starts_with(kMirrorPlace))
    fail(Reason::invalid,
         "{} borrows objects from another repository; run `git repack -a -d` there, and then delete "
         ".git/objects/info/alternates",
         top_.string());
  fs::create_directories(private_ / "info");
  fs::create_symlink(objects(), private_ / "objects");
  fs::create_symlink(shared("refs"), private_ / "refs");
  for (const auto* name : {"info/exclude", "shallow"}) {
    if (const auto content = content_if_any(shared(name)); !content.empty()) replace_file(private_ / name, content);
  }
  // Or a .gitattributes could hide a change from its reviewer by calling it binary.
  replace_file(private_ / "info/attributes", "* !diff\n");
  variables_ = {{"PATH", "/usr/bin:/bin:/usr/local/bin"},
                {"LC_ALL", "C"},
                {"GIT_CONFIG_NOSYSTEM", "1"},
                {"GIT_CONFIG_GLOBAL", "/dev/null"},
                {"GIT_ATTR_NOSYSTEM", "1"},
                {"GIT_NO_REPLACE_OBJECTS", "1"},
                {"GIT_NO_LAZY_FETCH", "1"},
                {"GIT_LITERAL_PATHSPECS", "1"},
                {"GIT_AUTHOR_NAME", "Karsa"},
                {"GIT_AUTHOR_EMAIL", "karsa@karsa.invalid"},
                {"GIT_COMMITTER_NAME", "Karsa"},
                {"GIT_COMMITTER_EMAIL", "karsa@karsa.invalid"}};
  adopt_harmless_settings();
  variables_.insert({{"GIT_DIR", git_folder_}, {"GIT_COMMON_DIR", private_}, {"GIT_WORK_TREE", top_}});
}

void Repository::adopt_harmless_settings() {
  replace_file(private_ / "theirs", content_if_any(shared("config")));
  const auto found = run_subprocess({{"git", "-C", "/", "config", "--file", private_ / "theirs", "--no-includes",
                                      "--get-regexp", "-z", kHarmlessKeys},
                                     environment()});
  std::string settings = kOwnSettings;
  for (const auto entry : split(found.output, '\0')) {
    if (entry.empty()) continue;
    const auto key = entry.substr(0, entry.find('\n'));
    const auto value = key == entry ? "true" : to_lower(entry.substr(key.size() + 1));
    if (!std::ranges::all_of(value, [](unsigned char letter) { return std::isalnum(letter) != 0; })) continue;
    if (key == "extensions.objectformat") object_format_ = value;
    if (key == "core.sharedrepository") {
      share_new_files(value);
    } else {
      settings += fmt::format("[{}]\n{} = {}\n", key.substr(0, key.find('.')), key.substr(key.find('.') + 1), value);
    }
  }
  replace_file(private_ / "config", settings);
}

void Repository::lay_out(const fs::path& top, const Repository& like, std::string_view branch) {
  const auto git = top / ".git";
  for (const auto* name : {"objects/info", "objects/pack", "refs/heads", "refs/tags", "info"})
    fs::create_directories(git / name);
  const bool is_sha1 = like.object_format_ == "sha1";
  replace_file(git / "HEAD", fmt::format("ref: refs/heads/{}\n", branch), 0644);
  replace_file(git / "objects/info/alternates", fmt::format("{}/objects\n", kMirrorPlace), 0644);
  replace_file(
      git / "config",
      fmt::format("[core]\n\trepositoryformatversion = {}\n\tfilemode = true\n\tbare = false\n{}", is_sha1 ? 0 : 1,
                  is_sha1 ? "" : "[extensions]\n\tobjectformat = " + like.object_format_ + "\n"),
      0644);
}

void Repository::borrow_objects(const fs::path& folder) {
  // Through a link, since the list has colons between its paths.
  const auto link = private_ / random_text(10);
  fs::create_symlink(folder, link);
  auto& borrowed = variables_["GIT_ALTERNATE_OBJECT_DIRECTORIES"];
  borrowed += (borrowed.empty() ? "" : ":") + link.string();
}

void Repository::write_objects_to(const fs::path& folder) {
  fs::create_directories(folder / "pack");
  borrow_objects(objects());
  set_variable("GIT_OBJECT_DIRECTORY", folder);
}

void Repository::use_private_index() {
  const auto index = git_folder_ / "index";
  set_variable("GIT_INDEX_FILE", private_ / "index");
  if (!fs::is_regular_file(index)) return;
  // Git looks into the files that are as new as the index, so the copy must not be newer.
  const auto written = fs::last_write_time(index);
  replace_file(private_ / "index", read_file(index));
  fs::last_write_time(private_ / "index", written);
}

Words Repository::environment() const {
  Words environment;
  for (const auto& [name, value] : variables_) environment.push_back(fmt::format("{}={}", name, value));
  return environment;
}

Finished Repository::attempt(const Words& words, std::string input, size_t max_output_bytes) const {
  return run_subprocess({Words{"git", "-C", top_} + words, environment(), std::move(input)}, max_output_bytes);
}

std::string Repository::run(const Words& words, std::string input) const {
  auto finished = attempt(words, std::move(input));
  if (finished.code != 0) fail_as(words.front(), finished);
  return std::move(finished.output);
}

std::string Repository::line(const Words& words, std::string input) const {
  return std::string(trim(run(words, std::move(input))));
}

Words Repository::items(const Words& words, std::string input, char separator) const {
  const auto output = run(words, std::move(input));
  Words found;
  for (const auto item : split(output, separator)) {
    if (!item.empty()) found.emplace_back(item);
  }
  return found;
}

std::optional<std::string> Repository::find_commit(std::string_view name) const {
  const auto found = attempt({"rev-parse", "-q", "--verify", "--end-of-options", fmt::format("{}^{{commit}}", name)});
  if (found.code > 1) fail_as("rev-parse", found);
  if (found.code != 0 || found.output.starts_with('^')) return std::nullopt;
  return std::string(trim(found.output));
}

bool Repository::has_commits_in(std::string revisions) const {
  return !run({"rev-list", "--max-count=1", "--stdin"}, std::move(revisions)).empty();
}

void Repository::send(const std::string& revisions, const Repository& receiver) const {
  if (!has_commits_in(revisions)) return;
  const Words pipeline{
      "sh", "-c",
      R"(git pack-objects -q --revs --delta-base-offset --stdout | env -i "$@" git index-pack --strict --stdin)", "sh"};
  const auto finished = run_subprocess({pipeline + receiver.environment(), environment(), revisions});
  if (finished.code != 0) fail_as("index-pack", finished);
}

std::string content_if_any(const fs::path& file) {
  std::error_code absent;
  return fs::is_regular_file(file, absent) ? read_file(file) : "";
}

std::string terminated(const Words& items, char separator) {
  std::string text;
  for (const auto& item : items) text.append(item).push_back(separator);
  return text;
}

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

}  // namespace karsa
