#include "connectors/github/watch.hpp"

#include "base/text.hpp"
#include "connectors/github/checks.hpp"
#include "connectors/github/inbox.hpp"
#include "connectors/github/pulls.hpp"

namespace karsa::connectors::github {
namespace {

using namespace std::chrono_literals;

// Out of the inbox, as after its review, a pull request is followed until it has been quiet for this long.
constexpr auto kRememberedFor = std::chrono::days(30);
// GitHub's lists can lag behind its times.
constexpr auto kOverlap = 10min;
constexpr size_t kBodyBytes = size_t{16} * 1024;
constexpr size_t kMaxListed = 50;

// `since` is when its comments begin to count.
json::object entry_for(const Pull& pull, Second since) {
  auto entry = pull.to_json();
  for (const auto* unneeded :
       {"source", "repo", "number", "title", "url", "author", "draft", "branch", "base", "review", "created_at"})
    entry.erase(unneeded);
  entry["since"] = to_text(since);
  return entry;
}

bool had_role(JsonView entry, Role role) { return std::ranges::contains(entry["roles"].strings(), name_of(role)); }

// What the token may not see of one pull request must not hold up the news of all.
json::array as_far_as_allowed(const std::function<json::array()>& read) try {
  return read();
} catch (const Error& error) {
  if (error.reason() == Reason::unavailable) throw;
  return {};
}

// The news of one pull request.
class Comparison {
 public:
  Comparison(Api& api, const Pull& pull, JsonView before, std::string_view account) : api_(api), pull_(pull) {
    if (pull.roles.contains(Role::reviewer) && !had_role(before, Role::reviewer)) {
      // A search may miss it once, and find it again.
      add("review_requested")["id"] = fmt::format("asked {} {}", pull["source"].text(), pull["updated_at"].text());
    }
    if (before["state"] != "open" && pull["state"] == "open") add("reopened");
    if (differs(before, "commit")) add("pushed", {{"before", before["commit"].value()}});
    if (differs(before, "updated_at") || differs(before, "comments") || differs(before, "reviews"))
      add_remarks(second_in(before["since"]), account);
    if (differs(before, "commit") || differs(before, "checks")) add_checks();
    if (differs(before, "state") && pull["state"] != "open") add(pull["state"].text());
  }

  json::array news;

 private:
  bool differs(JsonView before, std::string_view field) const { return before[field].value() != pull_[field].value(); }

  json::object& add(std::string_view type, const json::object& more = {}) {
    auto payload = pull_.to_json();
    payload.insert(more.begin(), more.end());
    return news.emplace_back(json::object{{"type", type}, {"payload", std::move(payload)}}).as_object();
  }

  void add_checks() {
    if (pull_["state"] != "open") return;
    if (pull_["checks"] == "passed") add("checks_passed");
    if (pull_["checks"] != "failed") return;
    json::array failed;
    for (const JsonView check :
         as_far_as_allowed([&] { return checks_of(api_, pull_.name().repo, pull_["commit"].text()); })) {
      if (check["state"] == "failed" && failed.size() < kMaxListed) failed.push_back(check["name"].value());
    }
    add("checks_failed", {{"failed", std::move(failed)}});
  }

  void add_remarks(Second since, std::string_view account) {
    if (pull_["comments"].integer() + pull_["reviews"].integer() == 0) return;
    for (auto& remark : as_far_as_allowed([&] { return conversation_of(api_, pull_.name(), since); })) {
      auto& fields = remark.as_object();
      const auto kind = JsonView(remark)["kind"].string();
      const auto id = fmt::format("{} {}", kind, JsonView(remark)["id"].integer());
      fields.erase("kind");
      fields["own"] = JsonView(remark)["by"] == account;
      shorten(remark);
      if (auto* lines = fields.if_contains("lines")) {
        lines->as_array().resize(std::min(lines->as_array().size(), kMaxListed));
        std::ranges::for_each(lines->as_array(), shorten);
      }
      add(kind, fields)["id"] = id;
    }
  }

  static void shorten(json::value& remark) {
    remark.at("body") = std::string(first_bytes(JsonView(remark)["body"].text(), kBodyBytes));
  }

  Api& api_;
  const Pull& pull_;
};

class Sweep {
 public:
  Sweep(Api& api, const Login& login, JsonView cursor)
      : api_(api), repos_(login["repos"].text()), old_(cursor), cursor_(cursor.object()) {
    cursor_.erase("not_before");
  }

  // If it throws, the cursor and the news still agree with each other.
  void run() {
    auto pulls = search_inbox(api_, repos_in(repos_)).pulls;
    const auto now = api_.time();
    // Those of a repository that is no longer listed go, and those of a new one are no news.
    const bool starts_anew = old_["repos"] != repos_;
    const auto is_long_ago = [now](JsonView time) { return now - second_in(time) > kRememberedFor; };
    std::vector<std::string> absent;
    for (const auto& [id, entry] : old_["pulls"].object()) {
      if (pulls.contains(std::string_view(id))) continue;
      const JsonView seen(entry);
      const bool was_only_listed = !had_role(seen, Role::author) && had_role(seen, Role::listed);
      const bool is_dropped = starts_anew && was_only_listed;
      // However long it has been quiet, it may have left the inbox just now, by being closed.
      if (!is_dropped && seen["state"] == "open") {
        absent.emplace_back(id);
      } else if (is_dropped || is_long_ago(seen["updated_at"])) {
        entries().erase(id);
      }
    }
    auto found = look_up_pulls(api_, absent);
    for (const auto& id : absent) {
      if (!is_long_ago(found.contains(id) ? found.at(id)["updated_at"] : old_["pulls"][id]["updated_at"])) continue;
      found.erase(id);
      entries().erase(id);
    }
    for (auto& [id, pull] : found) {
      // Closing takes it out of every search, and changes neither of these.
      for (const auto role : {Role::author, Role::listed}) {
        if (had_role(old_["pulls"][id], role)) pull.roles.insert(role);
      }
      pulls.emplace(id, std::move(pull));
    }
    for (const auto& [id, pull] : pulls) {
      const bool is_only_listed = pull.roles == std::set{Role::listed};
      // One that is older may have been forgotten, and its checks would be news a second time.
      const bool is_new = !is_long_ago(pull["created_at"]) &&
                          second_in(pull["created_at"]) > second_in(old_[is_only_listed ? "listed_since" : "since"]);
      if (const auto before = old_["pulls"][id]) {
        compare(id, pull, before);
      } else {
        adopt(id, pull, is_new && !(starts_anew && is_only_listed), now);
      }
    }
    if (starts_anew) merge_patch(cursor_, {{"repos", repos_}, {"listed_since", to_text(now)}});
  }

  void hold_back_until(Second time) { cursor_["not_before"] = to_text(time); }
  json::object result(std::chrono::seconds wait) const {
    return {{"cursor", cursor_}, {"news", news_}, {"again_in_seconds", wait.count()}};
  }

 private:
  json::object& entries() { return cursor_.at("pulls").as_object(); }

  void compare(const std::string& id, const Pull& pull, JsonView before, json::array first = {}) {
    const Comparison comparison(api_, pull, before, old_["account"].text());
    news_.insert(news_.end(), first.begin(), first.end());
    news_.insert(news_.end(), comparison.news.begin(), comparison.news.end());
    entries()[id] = entry_for(pull, std::max(second_in(before["since"]), second_in(pull["updated_at"]) - kOverlap));
  }

  // All that has happened to a new one is news. Of an old one, only the request for a review is.
  void adopt(const std::string& id, const Pull& pull, bool is_new, Second now) {
    auto before = entry_for(pull, is_new ? second_in(pull["created_at"]) : now);
    before.erase("roles");
    json::array first;
    if (is_new) {
      merge_patch(before, {{"state", "open"}, {"checks", "none"}, {"updated_at", nullptr}});
      first.push_back(json::object{{"id", "opened " + id}, {"type", "opened"}, {"payload", pull.to_json()}});
    }
    compare(id, pull, json::value(std::move(before)), std::move(first));
  }

  Api& api_;
  std::string repos_;
  JsonView old_;
  json::object cursor_;
  json::array news_;
};

}  // namespace

json::object first_cursor(Api& api, const Login& login, std::string_view account) {
  const auto since = api.time();
  json::object entries;
  for (const auto& [id, pull] : search_inbox(api, repos_in(login["repos"].text())).pulls)
    entries[id] = entry_for(pull, since + 1s);
  return {{"account", account},
          {"repos", login["repos"].text()},
          {"since", to_text(since)},
          {"listed_since", to_text(since)},
          {"pulls", std::move(entries)}};
}

json::object watch(Api& api, const Login& login, JsonView cursor) {
  const auto wait_until = [&](Second time) {
    return std::max(time - this_second(), std::chrono::seconds(login["poll_seconds"].integer()));
  };
  if (const auto held = second_in(cursor["not_before"]); this_second() < held)
    return {{"cursor", cursor.value()}, {"again_in_seconds", wait_until(held).count()}};
  Sweep sweep(api, login, cursor);
  Second resume;
  try {
    sweep.run();
  } catch (const RateLimited& limit) {
    resume = limit.until;
  }
  resume = std::max(resume, api.scarce_until());
  if (resume > this_second()) sweep.hold_back_until(resume);
  return sweep.result(wait_until(resume));
}

}  // namespace karsa::connectors::github
