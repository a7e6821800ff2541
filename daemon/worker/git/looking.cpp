// Reading a workspace.
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "worker/git/changes.hpp"
#include "worker/git/verbs.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxTextBytes = size_t{512} * 1024;

}  // namespace

json::object git_verb::head(JsonView request) {
  return {{"commit", Repository(request["folder"].text()).find_commit("HEAD").value_or(request["base"].string())}};
}

json::object git_verb::survey(JsonView request) {
  const LiveWork work(request);
  Words unlanded;
  for (const auto& tip : work.unlanded_tips())
    unlanded.push_back(tip.first.starts_with("heads/") ? tip.first.substr(tip.first.find('/') + 1) : tip.first);
  auto result = describe(changes_between(work.repository, work.base, work.commit));
  result["commit"] = work.head;
  result["uncommitted"] = listing_of(work.uncommitted);
  result["unlanded"] = listing_of(unlanded);
  result["nested"] = listing_of(work.all_nested());
  return result;
}

json::object git_verb::diff(JsonView request) {
  const LiveWork work(request);
  const Words words{"diff-tree", "-p",        "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none",
                    work.base,   work.commit, "--"};
  const auto shown = work.repository.attempt(words + request["paths"].strings(), "", kMaxTextBytes + 1);
  if (shown.code != 0) fail(Reason::conflict, "git diff-tree failed: {}", excerpt(shown.errors, 300));
  return {{"commit", work.head},
          {"patch", first_bytes(shown.output, kMaxTextBytes)},
          {"truncated", shown.output.size() > kMaxTextBytes}};
}

json::object git_verb::read(JsonView request) {
  const auto top = request["folder"].string();
  const auto path = request["path"].text();
  std::error_code absent;
  const auto file = fs::canonical(fs::path(top) / path, absent);
  if (absent) fail(Reason::not_found, "the workspace has no file {}", path);
  if (!(file.string() + "/").starts_with(top + "/"))
    fail(Reason::forbidden, "{} is a link that leads out of the workspace", path);
  if (!fs::is_regular_file(file))
    fail(Reason::invalid, "{} is not a file; `karsa peer ls NAME` lists changed ones", path);
  const auto size = fs::file_size(file);
  const auto offset = std::min(static_cast<uintmax_t>(request["offset"].integer()), size);
  std::ifstream stream(file, std::ios::binary);
  if (!stream) fail(Reason::forbidden, "{} has been made unreadable", path);
  std::string bytes(kMaxTextBytes + 1, '\0');
  stream.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  bytes.resize(static_cast<size_t>(stream.gcount()));
  const auto text = first_bytes(bytes, kMaxTextBytes);
  if (text.find('\0') != std::string::npos) fail(Reason::invalid, "{} is not text; it has {} bytes", path, size);
  const bool has_more = !text.empty() && text.size() < bytes.size();
  return {
      {"text", text}, {"size", size}, {"next_offset", has_more ? json::value(offset + text.size()) : json::value()}};
}

}  // namespace karsa
