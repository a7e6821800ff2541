#include "worker/git/remote.hpp"

#include "base/error.hpp"
#include "base/git_jobs.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

constexpr std::string_view kBranches = "refs/heads/";
constexpr size_t kQuotedBytes = 1500;

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing changes the environment
  return value == nullptr ? "" : value;
}

// With no way to ask for a password, that is what git makes of 401.
bool was_denied(std::string_view errors) {
  return errors.contains("could not read Username") || errors.contains("returned error: 403");
}

[[noreturn]] void refuse_taken(std::string_view branch, std::string_view commit) {
  fail(Reason::conflict, "nothing was pushed: the branch {} is there already, at {}; choose a new name", branch,
       commit);
}

}  // namespace

Remote::Remote(Repository parcel, std::string url)
    : parcel_(std::move(parcel)), url_(std::move(url)), login_(variable(kRemoteLoginVariable)) {
  const std::map<std::string, std::string> settings{{"http.extraHeader", "Authorization: Basic " + login_},
                                                    {"http.followRedirects", "false"},
                                                    {"http.proxy", variable("HTTPS_PROXY")},
                                                    {"http.lowSpeedLimit", "1"},
                                                    {"http.lowSpeedTime", "120"},
                                                    {"protocol.http.allow", "always"},
                                                    {"protocol.https.allow", "always"},
                                                    {"push.negotiate", "true"}};
  parcel_.set_variable("GIT_CONFIG_COUNT", std::to_string(settings.size()));
  for (int number = 0; const auto& [key, value] : settings) {
    parcel_.set_variable(fmt::format("GIT_CONFIG_KEY_{}", number), key);
    parcel_.set_variable(fmt::format("GIT_CONFIG_VALUE_{}", number++), value);
  }
  parcel_.set_variable("GIT_TERMINAL_PROMPT", "0");
  if (const auto trusted = variable("GIT_SSL_CAINFO"); !trusted.empty())
    parcel_.set_variable("GIT_SSL_CAINFO", trusted);
}

std::string Remote::quoted(std::string_view said) const {
  return std::string(last_bytes(replace_all(std::string(trim(said)), login_, "[secret]"), kQuotedBytes));
}

std::map<std::string, std::string> Remote::branches() const {
  const auto listed = parcel_.attempt({"ls-remote", "--heads", "--", url_});
  if (listed.code != 0 && was_denied(listed.errors))
    fail(Reason::forbidden, "nothing was pushed: {} refuses the connection's secret", url_);
  if (listed.code != 0) fail(Reason::unavailable, "nothing was pushed: {}", quoted(listed.errors));
  std::map<std::string, std::string> found;
  for (const auto line : split(listed.output, '\n')) {
    const auto parts = split(line, '\t');
    if (parts.size() == 2 && parts[1].starts_with(kBranches))
      found.emplace(parts[1].substr(kBranches.size()), parts[0]);
  }
  return found;
}

std::map<std::string, std::string> Remote::branches_without(const std::string& branch) const {
  if (parcel_.attempt({"check-ref-format", fmt::format("{}{}", kBranches, branch)}).code != 0)
    fail(Reason::invalid, "git takes no branch by the name '{}'", branch);
  auto found = branches();
  if (found.contains(branch)) refuse_taken(branch, found.at(branch));
  return found;
}

Words Remote::shared_ancestors(const std::string& commit) const {
  const auto asked = parcel_.attempt({"fetch", "--negotiate-only", "--negotiation-tip=" + commit, "--", url_});
  Words shared;
  for (const auto line : split(asked.output, '\n')) {
    if (!line.empty()) shared.emplace_back(line);
  }
  return shared;
}

void Remote::create_branch(const std::string& branch, const std::string& commit) const {
  branches_without(branch);
  const auto ref = fmt::format("{}{}", kBranches, branch);
  // A lease on nothing has the server create the ref or refuse. A plain push would move one that has appeared since.
  const auto pushed = parcel_.attempt({"push", "--porcelain", "--no-verify", fmt::format("--force-with-lease={}:", ref),
                                       "--", url_, fmt::format("{}:{}", commit, ref)});
  if (pushed.code == 0) return;
  // The answer may have been lost, or be the refusal of a request that git repeated.
  const auto there = parcel_.attempt({"ls-remote", "--", url_, ref});
  if (there.output.contains(fmt::format("{}\t{}\n", commit, ref))) return;
  if (pushed.output.contains("\t[rejected]") || pushed.output.contains("\t[remote rejected]") ||
      was_denied(pushed.errors)) {
    branches_without(branch);
    fail(Reason::forbidden, "nothing was pushed, as the remote refused: {}", quoted(pushed.errors + pushed.output));
  }
  fail(Reason::uncertain, "the push broke off, and the branch may yet appear: {}", quoted(pushed.errors));
}

}  // namespace karsa
