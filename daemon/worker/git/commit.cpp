// `git add` and `git commit`, in plumbing.
#include <fcntl.h>

#include <set>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "worker/git/changes.hpp"
#include "worker/git/verbs.hpp"

namespace karsa {
namespace {

// Git's own way to keep two writers apart.
class IndexLock {
 public:
  explicit IndexLock(const Repository& repository)
      : path_(repository.git_folder() / "index.lock"),
        file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
    if (!file_ && errno == EEXIST)
      fail(Reason::conflict,
           "another git is at work in this repository; try again or, if none is, delete .git/index.lock");
    check(file_.get(), "lock the index");
  }
  IndexLock(const IndexLock&) = delete;
  ~IndexLock() {
    if (file_) ::unlink(path_.c_str());
  }

  void write(const fs::path& index) const {
    write_all(file_.get(), read_file(index), "write the index");
    fs::last_write_time(path_, fs::last_write_time(index));
  }
  void replace_index() {
    fs::rename(path_, path_.parent_path() / "index");
    file_ = {};
  }

 private:
  fs::path path_;
  Fd file_;
};

void require_nothing_under_way(const Repository& repository) {
  for (const auto& [file, what] : {std::pair{"MERGE_HEAD", "merge"},
                                   {"rebase-merge", "rebase"},
                                   {"rebase-apply", "rebase"},
                                   {"CHERRY_PICK_HEAD", "cherry-pick"},
                                   {"REVERT_HEAD", "revert"}}) {
    if (fs::exists(repository.git_folder() / file))
      fail(Reason::conflict, "a {} is under way; it must be finished or aborted with git first", what);
  }
  if (const auto unmerged = repository.items({"ls-files", "-z", "--unmerged"}); !unmerged.empty())
    fail(Reason::conflict, "{} has a conflict that must be resolved with git first",
         unmerged.front().substr(unmerged.front().find('\t') + 1));
}

// No filter is run, so such a file would be committed as it lies on the disk: huge, or in plain text. For the same
// reason it never matches its blob, and only its size and time tell whether it was touched.
void leave_out_filtered(const Repository& repository, Words& files) {
  std::set<std::string> filtered;
  const auto answers = repository.run({"check-attr", "-z", "--stdin", "filter"}, terminated(files, '\0'));
  const auto parts = split(answers, '\0');
  for (size_t at = 0; at + 2 < parts.size(); at += 3) {
    if (!is_one_of(parts[at + 2], {"unspecified", "unset"})) filtered.emplace(parts[at]);
  }
  if (filtered.empty()) return;
  for (const auto& file : repository.items(
           {"-c", "core.checkStat=minimal", "ls-files", "-z", "--modified", "--others", "--exclude-standard"})) {
    std::error_code absent;
    if (!filtered.contains(file)) continue;
    if (fs::exists(repository.top() / file, absent))
      fail(
          Reason::conflict,
          "{} goes through a git filter, such as LFS or git-crypt, which Karsa does not run; name the other paths, and "
          "leave this one to a person",
          file);
    filtered.erase(file);
  }
  std::erase_if(files, [&](const std::string& file) { return filtered.contains(file); });
}

// The parent's tree with these paths as they are staged, and nothing else that is.
std::string tree_with_only(const Repository& repository, const std::string& parent, const Words& paths) {
  const auto changes = repository.items(
      Words{"diff-index", "--cached", "-z", "--no-renames", "--ignore-submodules=none", parent, "--"} + paths);
  std::string entries;
  for (size_t at = 0; at + 1 < changes.size(); at += 2) {
    const auto fields = split(changes[at], ' ');  // :old-mode new-mode old-id new-id status
    entries += fmt::format("{} {}\t{}{}", fields.at(1), fields.at(3), changes[at + 1], '\0');
  }
  auto partial = repository;
  partial.set_variable("GIT_INDEX_FILE", repository.private_file("partial-index"));
  partial.run({"read-tree", parent});
  partial.run({"update-index", "--replace", "-z", "--index-info"}, entries);
  return partial.line({"write-tree"});
}

void require_known(const Repository& repository, const Words& paths, const std::vector<Change>& changes) {
  for (const auto& path : paths) {
    const auto lies_there = [&](const Change& change) { return (change.path + "/").starts_with(path + "/"); };
    if (path == "." || std::ranges::any_of(changes, lies_there)) continue;
    if (repository.run({"ls-files", "--", path}).empty())
      fail(Reason::not_found, "nothing was committed: {} does not exist, or is ignored, or is in the project's `copy`",
           path);
  }
}

}  // namespace

json::object git_verb::commit(JsonView request) {
  Repository repository(request["folder"].text());
  for (const std::string role : {"GIT_AUTHOR_", "GIT_COMMITTER_"}) {
    repository.set_variable(role + "NAME", request["name"].string());
    repository.set_variable(role + "EMAIL", request["email"].string());
  }
  IndexLock lock(repository);
  repository.use_private_index();
  require_nothing_under_way(repository);
  const auto paths = request["paths"].strings();
  const auto parent = repository.find_commit("HEAD");
  const auto before = parent ? *parent : repository.empty_tree();

  auto unstaged = find_unstaged(repository, request["copy"].strings(), paths);
  leave_out_filtered(repository, unstaged.files);
  stage(repository, unstaged.files);
  const auto tree = paths.empty() ? repository.line({"write-tree"}) : tree_with_only(repository, before, paths);
  const auto changes = changes_between(repository, before, tree);
  require_known(repository, paths, changes);
  if (changes.empty()) fail(Reason::conflict, "there is nothing to commit");

  const auto message = repository.run({"stripspace"}, request["message"].string());
  const auto made = repository.line(Words{"commit-tree", tree} + (parent ? Words{"-p", *parent} : Words{}), message);
  lock.write(repository.private_file("index"));
  repository.run({"update-ref", "-m", "commit: " + excerpt(message, 100), "HEAD", made, parent.value_or("")});
  lock.replace_index();

  auto result = describe(changes);
  result["commit"] = made;
  result["branch"] = text_or_null(trim(repository.attempt({"symbolic-ref", "-q", "--short", "HEAD"}).output));
  result["nested"] = listing_of(unstaged.nested);
  return result;
}

}  // namespace karsa
