// Runs git on a repository without obeying it. Git takes its settings, hooks and info/ from the "common" folder, so
// it is given a private one that holds Karsa's own. Use plumbing only: `add`, `status` and `diff` start another git
// inside submodules, which would read theirs.
#pragma once

#include <map>
#include <optional>

#include "base/files.hpp"
#include "worker/subprocess.hpp"

namespace karsa {

using Words = std::vector<std::string>;

class Repository {
 public:
  // Refuses a folder that is not the top of one.
  explicit Repository(fs::path top);
  // Makes an empty one that borrows the mirror's objects and has the same kind of ids as `like`.
  static void lay_out(const fs::path& top, const Repository& like, std::string_view branch);

  const fs::path& top() const { return top_; }
  const fs::path& git_folder() const { return git_folder_; }
  fs::path objects() const { return shared_ / "objects"; }
  fs::path shared(std::string_view name) const { return shared_ / name; }
  fs::path private_file(std::string_view name) const { return private_ / name; }

  void set_variable(const std::string& name, std::string value) { variables_[name] = std::move(value); }
  void borrow_objects(const fs::path& folder);
  // New objects go there, and its own are only read.
  void write_objects_to(const fs::path& folder);
  // From now on the index is a copy.
  void use_private_index();
  // The commits at which history is cut off, one a line.
  void set_shallow(std::string_view commits) const { replace_file(private_ / "shallow", commits); }

  Finished attempt(const Words& words, std::string input = "", size_t max_output_bytes = size_t{1} << 30U) const;
  // These throw with what git said.
  std::string run(const Words& words, std::string input = "") const;
  std::string line(const Words& words, std::string input = "") const;
  Words items(const Words& words, std::string input = "", char separator = '\0') const;

  std::optional<std::string> find_commit(std::string_view name) const;
  std::string empty_tree() const { return line({"hash-object", "-t", "tree", "--stdin"}); }
  // `revisions` has a commit, or ^commit, on each line.
  bool has_commits_in(std::string revisions) const;
  // The receiver works out every id anew, and refuses malformed or missing objects.
  void send(const std::string& revisions, const Repository& receiver) const;

 private:
  Words environment() const;
  void adopt_harmless_settings();

  fs::path top_;
  fs::path git_folder_;
  fs::path shared_;  // the same, unless this is a linked worktree
  fs::path private_;
  std::string object_format_ = "sha1";
  std::map<std::string, std::string> variables_;
};

// Empty unless it is a regular file.
std::string content_if_any(const fs::path& file);
// Each item followed by the separator.
std::string terminated(const Words& items, char separator);
Words operator+(Words words, const Words& more);

}  // namespace karsa
