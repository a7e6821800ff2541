// Publishing a workspace's commit. The remote is always a connection's, so no caller ever gives a URL.
#include "base/text.hpp"
#include "features/connections/connections.hpp"
#include "features/github/github.hpp"
#include "features/guards/credentials.hpp"
#include "features/teams/places.hpp"
#include "features/workspaces/ops.hpp"
#include "features/workspaces/workshop.hpp"
#include "features/workspaces/workspaces.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxNameBytes = 200;

bool is_whole_hash(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// Git has further rules, and the job asks it. These keep a branch from passing for another ref.
void check_branch(std::string_view name) {
  const auto lower = to_lower(name);
  if (name.empty() || name.size() > kMaxNameBytes || name.starts_with('-') || lower == "head" || is_whole_hash(lower) ||
      is_one_of(split(lower, '/').front(), {"refs", "heads", "tags", "remotes"}) ||
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._/-") != std::string::npos)
    fail(Reason::invalid, "'{}' is no name for a new branch; write one such as fix/rounding", excerpt(name, 80));
}

void refuse_secrets(JsonView preview) {
  if (const auto copied = preview["copied"])
    fail(Reason::secret_detected,
         "nothing was pushed: a commit holds {}, which is of the project's `copy`; rewrite the commits without it",
         excerpt(copied.text(), 200));
  if (!preview["texts"])
    fail(Reason::too_large,
         "an agent pushes at most 8 MiB of patches, which are searched for credentials; ask a person to push this");
  for (const JsonView part : preview["texts"].items()) {
    try {
      refuse_credentials(part["text"].text());
    } catch (const Error& error) {
      fail(Reason::secret_detected,
           "nothing was pushed: {} holds what looks like a credential ({}); rewrite the commits without it",
           excerpt(part["place"].text(), 300), error.data().at("kind"));
    }
  }
}

// One that is kept for other agents must not stand in the way of GitHub.
bool has_git_connection(const Call& call) {
  const auto all = list_documents(
      call.tx.db, {in_collection(call.project, "connection").also(field_is("kind", name_of(ConnectorKind::git)))});
  return std::ranges::any_of(
      all, [&](const Document& one) { return call.caller.is_person() || is_open_to(one, call.caller.user, {}); });
}

struct Push {
  static constexpr OpInfo info{
      "karsa/git/push", Access::members, Mode::write, Base::project,
      "Publish a commit of a workspace: push it to a new branch on GitHub or another git remote. A branch that is "
      "there is never changed. Gives `{remote, branch, commit}`."};
  static constexpr ActionClass floor = ActionClass::send;
  Param<std::string> branch{"The name of the new branch."};
  OptionalParam<std::string> connection{"A git or GitHub connection, if there are several."};
  OptionalParam<std::string> repo{"On GitHub, OWNER/NAME; needed unless the connection lists just one repository."};
  OptionalParam<std::string> workspace{"Your own by default."};
  OptionalParam<std::string> commit{"HEAD by default. It is pinned by its hash when you ask."};
  OptionalParam<std::string> publishes{"Karsa puts its summary here, for the card."};

  Document account(const Call& call) const {
    const bool is_git = *connection ? connections().find(call, **connection)["kind"] == name_of(ConnectorKind::git)
                                    : !*repo && has_git_connection(call);
    auto found = find_connection(call, is_git ? ConnectorKind::git : ConnectorKind::github, *connection);
    if (is_git && *repo) fail(Reason::invalid, "{} is for one repository, and takes no `repo`", found.slug());
    return found;
  }

  static bool is_github(const Document& through) { return through["kind"] == name_of(ConnectorKind::github); }

  std::string url(const Document& through) const {
    return is_github(through) ? url_of(through, repo_meant(through, *repo)) + ".git"
                              : through["settings"]["url"].string();
  }

  GitRemote remote(Call& call, const Document& through) const {
    begin_use(call, through);
    auto plan = plan_of(call.tx.db, call.services.catalog, through);
    return {.url = url(through),
            .user = is_github(through) ? "x-access-token" : through["settings"]["user"].string(),
            .secret = plan.secret,
            .network = std::move(plan.network),
            .source = std::move(plan.source)};
  }

  Document source(const Call& call) const {
    const auto id = workspace_meant(call, *workspace);
    if (!id) fail(Reason::invalid, "only a workspace's commits can be pushed; name one as `workspace`");
    return workspaces().find(call, id.str());
  }

  Completion complete(Call& call) const {
    check_branch(*branch);
    const auto wanted = commit->value_or("HEAD");
    if (wanted.size() > kMaxNameBytes || wanted.contains('\0'))
      fail(Reason::invalid, "`commit` is a hash, or the name of a branch or a tag");
    if (!call.caller.is_person()) refuse_credentials(*branch);
    const auto through = account(call);
    // The card quotes its commits.
    if (source(call)["_marked"].is_true()) call.outside_source = "a workspace that outside text has reached";
    json::object pinned{{"connection", through.slug()}};
    if (is_github(through)) pinned["repo"] = repo_meant(through, *repo).str();
    return [pinned, wanted, name = *branch, from = source(call), to = remote(call, through), workshop = Workshop(call),
            is_person = call.caller.is_person()]() mutable {
      const auto preview = workshop.at_remote(GitVerb::preview, from, wanted, to, name);
      if (!is_person) refuse_secrets(preview);
      merge_patch(pinned,
                  {{"workspace", from.slug()}, {"commit", preview.at("commit")}, {"publishes", preview.at("summary")}});
      return pinned;
    };
  }

  Action assess(const Call& call) const { return {ActionClass::send, url(account(call))}; }

  json::value run(Call& call) const {
    check_branch(*branch);
    const auto hash = commit->value_or("");
    if (!is_whole_hash(hash)) fail(Reason::invalid, "on a card, `commit` is a whole hash");
    call.is_unrepeatable = true;
    return call.then([hash, name = *branch, from = source(call), to = remote(call, account(call)),
                      workshop = Workshop(call)]() -> Call::Step {
      workshop.at_remote(GitVerb::push, from, hash, to, name);
      return [result = json::object{{"remote", to.url}, {"branch", name}, {"commit", hash}}](Call& /*next*/) {
        return result;
      };
    });
  }
};
BOOST_DESCRIBE_STRUCT(Push, (), (branch, connection, repo, workspace, commit, publishes))

}  // namespace

void declare_push_ops(Registry& registry) { registry.add<Push>(); }

}  // namespace karsa
