#include "worker/git/changes.hpp"

#include <fmt/format.h>

#include <set>

#include "base/git_jobs.hpp"
#include "base/text.hpp"
#include "worker/self_running.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxListed = 1000;

// The index can tell git not to look at a file, whose edits are work all the same. One that a sparse checkout leaves
// out is not deleted.
void look_at_every_file(const Repository& repository) {
  Words assumed;
  Words skipped;
  for (const auto& entry : repository.items({"ls-files", "-z", "-v"})) {
    const auto path = entry.substr(2);
    if (entry.front() == 'h' || entry.front() == 's') assumed.push_back(path);
    std::error_code absent;
    if ((entry.front() == 'S' || entry.front() == 's') &&
        fs::exists(fs::symlink_status(repository.top() / path, absent)))
      skipped.push_back(path);
  }
  if (!assumed.empty())
    repository.run({"update-index", "--no-assume-unchanged", "-z", "--stdin"}, terminated(assumed, '\0'));
  if (!skipped.empty())
    repository.run({"update-index", "--no-skip-worktree", "-z", "--stdin"}, terminated(skipped, '\0'));
}

}  // namespace

Unstaged find_unstaged(const Repository& repository, const Words& copied, const Words& paths) {
  Words words{"ls-files", "-z", "--modified", "--others", "--deduplicate", "--exclude-standard"};
  for (const auto& path : copied) words.push_back("--exclude=" + pattern_for(path));
  words.emplace_back("--");
  Unstaged unstaged;
  for (auto& path : repository.items(words + paths))
    (path.ends_with('/') ? unstaged.nested : unstaged.files).push_back(std::move(path));
  // A file that has become a folder must go before what is in it comes.
  std::ranges::sort(unstaged.files);
  return unstaged;
}

void stage(const Repository& repository, const Words& files) {
  Words gone;
  Words others;
  for (const auto& file : files) (has_link_on_the_way(repository.top(), file) ? gone : others).push_back(file);
  if (!gone.empty()) repository.run({"update-index", "--force-remove", "-z", "--stdin"}, terminated(gone, '\0'));
  if (!others.empty())
    repository.run({"update-index", "--add", "--remove", "--replace", "-z", "--stdin"}, terminated(others, '\0'));
}

std::string pattern_for(std::string_view path) {
  std::string pattern = "/";
  for (const char letter : path) {
    if (std::string_view("\\*?[ ").contains({&letter, 1})) pattern += '\\';
    pattern += letter == '\n' ? '?' : letter;
  }
  return pattern;
}

bool has_link_on_the_way(const fs::path& top, const fs::path& relative) {
  auto walked = top;
  for (const auto& name : relative.parent_path()) {
    std::error_code absent;
    if (fs::is_symlink(walked /= name, absent)) return true;
  }
  return false;
}

std::vector<Change> changes_between(const Repository& repository, const std::string& from, const std::string& to) {
  const auto items = repository.items(
      {"diff-tree", "-r", "-z", "--name-status", "--no-renames", "--ignore-submodules=none", from, to});
  std::vector<Change> changes;
  for (size_t at = 0; at + 1 < items.size(); at += 2) changes.push_back({items[at].front(), items[at + 1]});
  return changes;
}

Words paths_of(const std::vector<Change>& changes) {
  Words paths;
  std::ranges::transform(changes, std::back_inserter(paths), &Change::path);
  return paths;
}

json::object listing_of(const Words& names) {
  const auto first = std::span(names).first(std::min(names.size(), kMaxListed));
  return {{"count", names.size()}, {"first", json::array(first.begin(), first.end())}};
}

json::object describe(const std::vector<Change>& changes) {
  json::array files;
  Words self_running;
  for (const auto& [status, path] : changes) {
    if (files.size() < kMaxListed) files.push_back(json::object{{"status", std::string(1, status)}, {"path", path}});
    if (status != 'D' && runs_by_itself(path)) self_running.push_back(path);
  }
  return {{"files", json::object{{"count", changes.size()}, {"first", std::move(files)}}},
          {"self_running", listing_of(self_running)}};
}

LiveWork::LiveWork(JsonView request)
    : repository(request["folder"].text()), base(request["base"].text()), landed(request["landed"].text()) {
  repository.write_objects_to(repository.private_file("new-objects"));
  repository.borrow_objects(fs::path(kMirrorPlace) / "objects");
  repository.set_shallow(content_if_any(mirror_note(base)));
  repository.use_private_index();
  look_at_every_file(repository);
  head = repository.find_commit("HEAD").value_or(base);
  auto unstaged = find_unstaged(repository, request["copy"].strings());
  nested = std::move(unstaged.nested);
  stage(repository, unstaged.files);
  const auto tree = repository.line({"write-tree"});
  uncommitted = paths_of(changes_between(repository, head, tree));
  commit = uncommitted.empty() ? head : repository.line({"commit-tree", tree, "-p", head}, "Keep uncommitted work\n");
}

std::map<std::string, std::string> LiveWork::unlanded_tips() const {
  // Each line is a revision, and the name to keep it by.
  std::string asked = repository.attempt({"symbolic-ref", "-q", "HEAD"}).code == 0 ? "" : head + " detached\n";
  for (const auto& ref : repository.items({"for-each-ref", "--format=%(refname)"}, "", '\n')) {
    if (ref != "refs/stash") {
      asked += fmt::format("{}^{{commit}} {}\n", ref, ref.substr(ref.find('/') + 1));
      continue;
    }
    for (int number = 0; const auto& stash : repository.items({"rev-list", "--walk-reflogs", ref, "--"}, "", '\n'))
      asked += fmt::format("{} stash-{}\n", stash, number++);
  }
  std::map<std::string, std::string> tips;
  auto revisions = fmt::format("^{}\n", base);
  if (!landed.empty() && repository.find_commit(landed)) revisions += fmt::format("^{}\n", landed);
  for (const auto& found : repository.items({"cat-file", "--batch-check=%(objectname) %(rest)"}, asked, '\n')) {
    const auto id = found.substr(0, found.find(' '));
    if (id.starts_with("refs/")) continue;  // it leads to no commit
    tips[found.substr(id.size() + 1)] = id;
    revisions += id + "\n";
  }
  const auto commits = repository.items({"rev-list", "--stdin"}, revisions, '\n');
  const std::set<std::string> unlanded(commits.begin(), commits.end());
  std::erase_if(tips, [&](const auto& tip) { return !unlanded.contains(tip.second); });
  return tips;
}

Words LiveWork::all_nested() const {
  auto all = nested;
  for (const auto& entry : repository.items({"ls-files", "-z", "--stage"})) {
    if (!entry.starts_with("160000 ")) continue;
    const auto path = entry.substr(entry.find('\t') + 1);
    if (std::error_code absent; fs::exists(repository.top() / path / ".git", absent)) all.push_back(path + "/");
  }
  return all;
}

fs::path mirror_note(std::string_view commit) { return fs::path(kMirrorPlace) / "tips" / commit; }

}  // namespace karsa
