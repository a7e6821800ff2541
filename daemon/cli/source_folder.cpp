#include "cli/source_folder.hpp"

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "cli/programs.hpp"

namespace karsa::cli {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 20U;

std::string without_login(std::string url) {
  const auto host = url.find("://");
  if (!url.starts_with("http") || host == std::string::npos) return url;
  const auto at = url.rfind('@', url.find('/', host + 3));
  return at == std::string::npos ? url : url.erase(host + 3, at - host - 2);
}

}  // namespace

SourceFolder::SourceFolder(const std::string& given) {
  const bool is_folder = fs::is_directory(given);
  const bool is_bare_repository =
      is_folder && fs::exists(fs::path(given) / "HEAD") && fs::is_directory(fs::path(given) / "objects");
  if (is_folder) origin_ = path_ = fs::canonical(given);
  if (is_folder && !is_bare_repository) return;
  const auto repository = given.substr(0, given.find('#'));
  const bool is_on_github = std::ranges::count(repository, '/') == 1 && given.find_first_of("./~") != 0 &&
                            !given.contains(':') && !repository.ends_with('/');
  if (!is_folder && !is_on_github && !given.contains(':'))
    fail(Reason::not_found, "{} is no folder, no git URL, and no owner/repo", given);
  clone(is_folder ? origin_ : is_on_github ? "https://github.com/" + given : given);
}

void SourceFolder::clone(const std::string& url) {
  origin_ = without_login(url);
  std::string scratch = fs::temp_directory_path() / "karsa-XXXXXX";
  check(::mkdtemp(scratch.data()) == nullptr ? -1 : 0, "make a temporary folder");
  scratch_ = path_ = fs::canonical(scratch);
  std::vector<std::string> words{"git",        "-c",       "advice.detachedHead=false", "clone", "--quiet",
                                 "--no-local", "--depth=1"};
  const auto hash = url.find('#');
  if (hash != std::string::npos) words.push_back("--branch=" + url.substr(hash + 1));
  words.insert(words.end(), {"--", url.substr(0, hash), path_});
  if (run_program(std::move(words), {.output = STDERR_FILENO}) == 0) return;
  fs::remove_all(scratch_);
  fail(Reason::unavailable, "{} could not be cloned; git's message is above", origin_);
}

SourceFolder::~SourceFolder() {
  std::error_code ignored;
  if (!scratch_.empty()) fs::remove_all(scratch_, ignored);
}

std::string SourceFolder::read(const fs::path& relative) const {
  const auto file = fs::weakly_canonical(path_ / relative);
  if (!file.native().starts_with(path_.native() + "/"))
    fail(Reason::invalid, "{} leads out of {}", relative.native(), origin_);
  if (!fs::is_regular_file(file)) fail(Reason::not_found, "{} has no file {}", origin_, relative.native());
  if (fs::file_size(file) > kMaxFileBytes) fail(Reason::too_large, "{} is larger than 1 MiB", relative.native());
  return read_file(file);
}

}  // namespace karsa::cli
