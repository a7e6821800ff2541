#include "connectors/github/inbox.hpp"

#include <ranges>

#include "base/text.hpp"

namespace karsa::connectors::github {
namespace {

constexpr size_t kPageSize = 50;
constexpr int kMaxPages = 4;

constexpr std::string_view kSearch = R"(query($search: String!, $first: Int!, $after: String) {
  search(query: $search, type: ISSUE, first: $first, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { ...pull }
  }
})";
constexpr std::string_view kLookUp = R"(query($ids: [ID!]!) { nodes(ids: $ids) { ...pull } })";
constexpr std::string_view kFields = R"(
fragment pull on PullRequest {
  id number title url state isDraft createdAt updatedAt headRefName headRefOid baseRefName reviewDecision
  author { login }
  repository { nameWithOwner }
  comments { totalCount }
  reviews { totalCount }
  commits(last: 1) { nodes { commit { oid statusCheckRollup { state } } } }
})";

json::value ask(Api& api, std::string_view query, json::object variables) {
  return api.query(fmt::format("{}{}", query, kFields), std::move(variables));
}

// For a moment after a push, the last commit is still the one before.
std::string_view checks_of(JsonView node) {
  for (const JsonView last : node["commits"]["nodes"].items()) {
    const auto state = last["commit"]["statusCheckRollup"]["state"].text();
    if (state.empty() || last["commit"]["oid"] != node["headRefOid"].text()) break;
    return state == "SUCCESS" ? "passed" : is_one_of(state, {"FAILURE", "ERROR"}) ? "failed" : "pending";
  }
  return "none";
}

Pull& add_to(Pulls& pulls, JsonView node) {
  const PullName name{RepoName(node["repository"]["nameWithOwner"].text()), node["number"].integer()};
  auto& pull = pulls[node["id"].string()];
  pull.fields = {{"source", "github:" + name.str()},
                 {"repo", name.repo.str()},
                 {"number", name.number},
                 {"title", node["title"].value()},
                 {"url", node["url"].value()},
                 {"author", node["author"]["login"].value()},
                 {"state", to_lower(node["state"].text())},
                 {"draft", node["isDraft"].is_true()},
                 {"branch", node["headRefName"].value()},
                 {"base", node["baseRefName"].value()},
                 {"commit", node["headRefOid"].value()},
                 {"checks", checks_of(node)},
                 {"review", text_or_null(to_lower(node["reviewDecision"].text()))},
                 {"comments", node["comments"]["totalCount"].integer()},
                 {"reviews", node["reviews"]["totalCount"].integer()},
                 {"created_at", node["createdAt"].value()},
                 {"updated_at", node["updatedAt"].value()}};
  return pull;
}

void search(Api& api, Role role, std::string_view qualifiers, Inbox& inbox) {
  json::object variables{{"search", fmt::format("is:pr is:open archived:false sort:updated-desc {}", qualifiers)},
                         {"first", kPageSize}};
  for (int page = 0; page < kMaxPages; ++page) {
    const auto data = ask(api, kSearch, variables);
    const auto found = JsonView(data)["search"];
    for (const JsonView node : found["nodes"].items()) {
      if (node["id"]) add_to(inbox.pulls, node).roles.insert(role);
    }
    if (!found["pageInfo"]["hasNextPage"].is_true()) return;
    variables["after"] = found["pageInfo"]["endCursor"].value();
  }
  inbox.is_cut = true;
}

}  // namespace

json::object Pull::to_json() const {
  auto all = fields;
  auto& names = all["roles"].emplace_array();
  for (const auto role : roles) names.emplace_back(name_of(role));
  return all;
}

Inbox search_inbox(Api& api, const std::vector<RepoName>& repos) {
  Inbox inbox;
  search(api, Role::author, "author:@me", inbox);
  search(api, Role::reviewer, "review-requested:@me", inbox);
  std::string listed;
  for (const auto& repo : repos) listed += " repo:" + repo.str();
  if (!repos.empty()) search(api, Role::listed, trim(listed), inbox);
  return inbox;
}

Pulls look_up_pulls(Api& api, const std::vector<std::string>& ids) {
  Pulls pulls;
  for (const auto some : ids | std::views::chunk(kPageSize)) {
    const auto data = ask(api, kLookUp, {{"ids", json::array(some.begin(), some.end())}});
    for (const JsonView node : JsonView(data)["nodes"].items()) {
      if (node["id"]) add_to(pulls, node);
    }
  }
  return pulls;
}

}  // namespace karsa::connectors::github
