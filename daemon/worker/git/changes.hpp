// What differs between a work tree, its index and commits.
#pragma once

#include "base/json.hpp"
#include "worker/git/repository.hpp"

namespace karsa {

struct Unstaged {
  Words files;   // changed, deleted, or new and not ignored
  Words nested;  // new folders that are repositories, which no commit can hold
};

// `copied` are never new. With no `paths`, all of the tree.
Unstaged find_unstaged(const Repository& repository, const Words& copied, const Words& paths = {});
void stage(const Repository& repository, const Words& files);
// A line for .gitignore that matches this path alone.
std::string pattern_for(std::string_view path);
bool has_link_on_the_way(const fs::path& top, const fs::path& relative);

struct Change {
  char status;  // A, M, D or T
  std::string path;
  auto operator<=>(const Change&) const = default;
};

std::vector<Change> changes_between(const Repository& repository, const std::string& from, const std::string& to);
Words paths_of(const std::vector<Change>& changes);
// `{count, first}`, with no more than a thousand in `first`.
json::object listing_of(const Words& names);
// The listings `files`, of `{status, path}`, and `self_running`.
json::object describe(const std::vector<Change>& changes);

// A workspace, with its uncommitted work as one more commit. Nothing in it is written.
struct LiveWork {
  explicit LiveWork(JsonView request);

  // The commits that are neither in `base` nor in `landed`, by the names of the refs and stashes that hold them.
  std::map<std::string, std::string> unlanded_tips() const;
  // With the submodules that are checked out.
  Words all_nested() const;

  Repository repository;
  std::string base;
  std::string landed;
  std::string head;
  std::string commit;  // `head`, if all is committed
  Words uncommitted;
  Words nested;
};

// Where the history of a commit in the mirror is cut off; the file is there once the mirror has all the rest.
fs::path mirror_note(std::string_view commit);

}  // namespace karsa
