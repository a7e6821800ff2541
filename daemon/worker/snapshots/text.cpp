#include "worker/snapshots/text.hpp"

#include "base/error.hpp"
#include "base/ids.hpp"
#include "base/text.hpp"
#include "worker/subprocess.hpp"

namespace karsa::snapshots {
namespace {

constexpr int64_t kMaxTextBytes = int64_t{4} << 20;

Finished run_git_on(std::vector<std::string> words, std::initializer_list<std::string_view> texts) {
  const auto folder = fs::temp_directory_path() / new_id("texts");
  fs::create_directory(folder);
  const std::shared_ptr<void> removed(nullptr, [&](void*) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  });
  words.insert(words.begin(), {"git", "-C", folder});
  for (int number = 0; const auto text : texts)
    replace_file(folder / words.emplace_back(std::to_string(++number)), text);
  return run_subprocess({std::move(words), {"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=/dev/null"}});
}

}  // namespace

std::optional<std::string> text_of(Archive& archive, const State& state) {
  if (!state || state->kind != Kind::file || !state->is_kept() || state->stamp.size > kMaxTextBytes)
    return std::nullopt;
  std::string text;
  archive.read(*state, [&](std::string_view bytes) { text += bytes; });
  if (text.find('\0') != std::string::npos) return std::nullopt;
  return text;
}

std::string hunks_between(std::string_view before, std::string_view after) {
  const auto diff = run_git_on({"diff", "--no-index", "--text"}, {before, after});
  if (diff.code > 1) fail(Reason::unavailable, "git could not compare two files: {}", trim(diff.errors));
  const auto first = diff.output.find("\n@@");
  return first == std::string::npos ? "" : diff.output.substr(first + 1);
}

std::optional<std::string> merge(std::string_view current, std::string_view base, std::string_view wanted) {
  auto merged = run_git_on({"merge-file", "--stdout"}, {current, base, wanted});
  if (merged.code != 0) return std::nullopt;
  return std::move(merged.output);
}

}  // namespace karsa::snapshots
