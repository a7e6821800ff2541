// From the project's repository, through the mirror, to a new checkout.
#include <fcntl.h>
#include <sys/file.h>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/git_jobs.hpp"
#include "base/text.hpp"
#include "worker/git/changes.hpp"
#include "worker/git/verbs.hpp"

namespace karsa {
namespace {

constexpr std::string_view kBranches = "refs/heads/";
constexpr uintmax_t kMaxCopiedBytes = uintmax_t{256} << 20U;
constexpr size_t kMaxCopiedEntries = 500;
constexpr size_t kMaxPacks = 32;

// The project's `copy`. What the checkout has already is tracked, and is left as it is.
class Copier {
 public:
  explicit Copier(fs::path from) : from_(std::move(from)) {}

  Words copy_all(const Words& paths) {
    for (const auto& path : paths) copy(path, true);
    if (copied_.size() > kMaxCopiedEntries)
      fail(Reason::too_large, "the project's `copy` comes to over {} entries; name fewer", kMaxCopiedEntries);
    return copied_;
  }

 private:
  void copy(const fs::path& path, bool is_topmost) {
    const auto target = fs::path(kNewTreePlace) / path;
    std::error_code absent;
    if (path.filename() == ".git" || !fs::exists(fs::symlink_status(from_ / path, absent))) return;
    const auto source = fs::canonical(from_ / path, absent);
    if (!source.native().starts_with(from_.native() + "/") || has_link_on_the_way(kNewTreePlace, path))
      fail(Reason::invalid,
           "{} is in the project's `copy`, but a symbolic link leads it out of the folder; make it a plain file, or "
           "take it off the list",
           path.string());
    const auto there = fs::symlink_status(target, absent);
    const bool is_new = !fs::exists(there);
    if (!is_new && !fs::is_directory(there)) return;
    if (is_new && is_topmost) copied_.push_back(path);
    fs::create_directories(target.parent_path());
    if (is_new && fs::is_regular_file(source)) {
      if ((bytes_ += fs::file_size(source)) > kMaxCopiedBytes)
        fail(Reason::too_large, "the project's `copy` comes to over 256 MiB; let `setup` make what is large");
      fs::copy_file(source, target);
    } else if (is_new && fs::is_symlink(from_ / path)) {
      fs::create_symlink(source.lexically_relative((from_ / path).parent_path()), target);
    } else if (fs::is_directory(source)) {
      fs::create_directory(target);
      for (const auto& entry : fs::directory_iterator(source))
        copy(path / entry.path().filename(), is_topmost && !is_new);
    }
  }

  fs::path from_;
  Words copied_;
  uintmax_t bytes_ = 0;
};

// Git opens every pack. All but the largest become one, with every object that they had, reachable or not.
void join_packs(const Repository& mirror, const fs::path& folder) {
  const Fd lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) < 0) return;
  std::vector<fs::path> packs;
  for (const auto& file : fs::directory_iterator(folder)) {
    if (file.path().extension() == ".idx" && file.path().filename().native().starts_with("pack-"))
      packs.push_back(fs::path(file).replace_extension(".pack"));
  }
  if (packs.size() <= kMaxPacks) return;
  packs.erase(std::ranges::max_element(packs, {}, [](const fs::path& pack) { return fs::file_size(pack); }));
  std::string names;
  for (const auto& pack : packs) names += pack.filename().string() + "\n";
  const auto joined =
      mirror.attempt({"pack-objects", "-q", "--stdin-packs", "--delta-base-offset", folder / "pack"}, names);
  if (joined.code != 0) return;  // they serve as they are
  for (auto& pack : packs) {
    if (pack.stem() == fmt::format("pack-{}", trim(joined.output))) continue;
    for (const auto* extension : {".idx", ".rev", ".pack"}) fs::remove(pack.replace_extension(extension));
  }
}

// Takes only what the mirror lacks. No object is ever removed from it, so no workspace can lose one.
void add_to_mirror(Repository project, const std::string& commit) {
  const auto shallow = content_if_any(project.shared("shallow"));
  const auto note = mirror_note(commit);
  if (fs::exists(note) && read_file(note) == shallow) return;
  const auto objects = fs::path(kMirrorPlace) / "objects";
  project.write_objects_to(objects);
  fs::create_directories(note.parent_path());
  auto revisions = commit + "\n";
  for (const auto& earlier : fs::directory_iterator(note.parent_path())) {
    if (!earlier.path().has_extension() && content_if_any(earlier) == shallow)
      revisions += fmt::format("^{}\n", earlier.path().filename().string());
  }
  // Deltas that exist are reused, and no time is spent on finding more.
  const auto packed = project.attempt({"pack-objects", "-q", "--revs", "--non-empty", "--delta-base-offset",
                                       "--window=1", "--compression=1", objects / "pack/pack"},
                                      revisions);
  if (packed.code != 0)
    fail(Reason::conflict,
         "the history of {} could not be read; a partial clone must first be made whole. Git said: {}",
         project.top().string(), excerpt(packed.errors, 300));
  replace_file(note, shallow, 0644);
  join_packs(project, objects / "pack");
}

json::object fill_from(const Repository& project, JsonView from) {
  const auto name = from ? from.string() : "HEAD";
  const auto commit = project.find_commit(name);
  if (!commit && !from) fail(Reason::conflict, "{} has no commit yet; make one first", project.top().string());
  if (!commit)
    fail(Reason::not_found, "{} has no branch, tag or commit '{}'", project.top().string(), excerpt(name, 100));
  add_to_mirror(project, *commit);
  const auto found = project.attempt({"rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name});
  const auto ref = trim(found.output);
  return {{"commit", *commit},
          {"source_branch", text_or_null(ref.starts_with(kBranches) ? ref.substr(kBranches.size()) : "")}};
}

Repository new_tree(const Repository& project, std::string_view branch, const std::string& shallow) {
  Repository::lay_out(kNewTreePlace, project, branch);
  if (!shallow.empty()) replace_file(fs::path(kNewTreePlace) / ".git/shallow", shallow, 0644);
  return Repository(kNewTreePlace);
}

// Returns what was copied.
Words furnish(const Repository& tree, const std::string& commit, const Repository& project, const Words& to_copy) {
  // A new checkout that a crash cuts short is thrown away.
  tree.run({"-c", "core.fsync=none", "update-ref", "HEAD", commit});
  tree.run({"read-tree", "--reset", "-u", commit});
  auto copied = Copier(project.top()).copy_all(to_copy);
  auto excluded = content_if_any(project.shared("info/exclude")) + "\n";
  for (const auto& path : copied) excluded += pattern_for(path) + "\n";
  replace_file(tree.shared("info/exclude"), excluded, 0644);
  return copied;
}

}  // namespace

json::object git_verb::fill(JsonView request) {
  return fill_from(Repository(request["folder"].text()), request["from"]);
}

json::object git_verb::create(JsonView request) {
  const Repository project(request["folder"].text());
  auto result = fill_from(project, request["from"]);
  const auto commit = JsonView::member(result, "commit").string();
  const auto tree = new_tree(project, request["branch"].text(), read_file(mirror_note(commit)));
  const auto copied = furnish(tree, commit, project, request["copy"].strings());
  // So that `git diff main` works. It fails only where the name clashes with that of the workspace's own branch.
  if (const auto source = JsonView::member(result, "source_branch"))
    tree.attempt({"-c", "core.fsync=none", "update-ref", std::string(kBranches) + source.string(), commit});
  result["copied"] = json::array(copied.begin(), copied.end());
  return result;
}

json::object git_verb::check_out(JsonView request) {
  const Repository project(request["folder"].text());
  const auto parcel = fs::path(kParcelPlace) / ".git";
  auto commit = request["commit"].string();
  const auto tree = new_tree(project, request["branch"].text(),
                             content_if_any(parcel / "shallow") + content_if_any(mirror_note(commit)));
  fs::copy(parcel / "objects/pack", tree.objects() / "pack");
  if (const auto other = request["merge"].string(); !other.empty() && other != commit) {
    const auto merged =
        tree.attempt({"merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", commit, other});
    const auto parts = split(merged.output, '\0');
    if (merged.code > 1 || merged.output.empty())
      fail(Reason::conflict, "the two cannot be merged: {}", excerpt(merged.errors, 300));
    if (merged.code == 1) {
      Words conflicts(parts.begin() + 1, parts.end());
      std::erase(conflicts, "");
      return {{"conflicts", listing_of(conflicts)}};
    }
    commit = tree.line({"commit-tree", std::string(parts.front()), "-p", commit, "-p", other}, "Merge for a test\n");
  }
  furnish(tree, commit, project, request["copy"].strings());
  return {};
}

}  // namespace karsa
