#include "features/github/github.hpp"

#include "base/text.hpp"

namespace karsa {
namespace {

// With a slash at its end.
std::string site_of(const Document& connection) {
  const auto url = to_lower(connection["settings"]["url"].text());
  return url.ends_with('/') ? url : url + "/";
}

}  // namespace

void declare_github_ops(Registry& registry) {
  declare_github_reading_ops(registry);
  declare_github_writing_ops(registry);
}

RepoName repo_meant(const Document& connection, const std::optional<std::string>& given) {
  if (given) return RepoName(*given);
  const auto listed = repos_in(connection["settings"]["repos"].text());
  if (listed.size() != 1)
    fail(Reason::invalid, "name the repository as OWNER/NAME, since {} does not list just one", connection.slug());
  return listed.front();
}

PullName pull_meant(const Document& connection, std::string_view given) {
  given = trim(given);
  if (const auto number = given.substr(given.starts_with('#') ? 1 : 0); to_number<int64_t>(number))
    return parse_pull_name(fmt::format("{}#{}", repo_meant(connection, std::nullopt).str(), number));
  if (!given.contains("://")) return parse_pull_name(given);
  const auto site = site_of(connection);
  const auto address = given.substr(0, given.find_first_of("?#"));
  const auto parts = split(to_lower(address).starts_with(site) ? address.substr(site.size()) : "", '/');
  if (parts.size() < 4 || parts[2] != "pull")
    fail(Reason::invalid, "'{}' is not a pull request at {}", excerpt(given, 120), site);
  return parse_pull_name(fmt::format("{}/{}#{}", parts[0], parts[1], parts[3]));
}

std::string url_of(const Document& connection, const RepoName& repo) {
  // GitHub ignores case, and so must a rule that says Never.
  return site_of(connection) + to_lower(repo.str());
}

}  // namespace karsa
