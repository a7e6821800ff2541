#include "features/guests/grants.hpp"

#include <fmt/format.h>

#include <set>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "features/approvals/approvals.hpp"
#include "features/channels/links.hpp"
#include "features/channels/members.hpp"
#include "features/guests/scopes.hpp"
#include "features/projects/projects.hpp"
#include "features/runs/chains.hpp"
#include "features/runs/ending.hpp"
#include "features/runs/queue.hpp"
#include "features/tasks/progress.hpp"
#include "features/time/alarms.hpp"

namespace karsa {
namespace {

constexpr std::string_view kTokenStart = "karsa_";
constexpr size_t kSecretLetters = 40;
constexpr double kLongestHours = 24 * 366;
constexpr int64_t kUsualLiveRuns = 2;
constexpr int64_t kMostLiveRuns = 64;

Condition grants_of(const UserId& maker) { return in_collection(private_space_of(maker), "grant"); }

GrantStatus status_at(const Document& grant, Time now) {
  const auto stored = enum_named<GrantStatus>(grant["status"].text()).value();
  return stored == GrantStatus::active && grant["expires_at"].text() <= to_timestamp(now) ? GrantStatus::expired
                                                                                          : stored;
}

Condition caused_by(const UserId& grant, std::string_view field) {
  return {fmt::format("instr(frontmatter -> '$.{}', ?) > 0", field), {json::value(grant.str())}};
}

json::value shown(Transaction& tx, const Document& grant) {
  json::array projects;
  for (const auto& id : grant["projects"].strings()) {
    const auto project = find_document(tx.db, id);
    projects.emplace_back(project ? project->slug() : id);
  }
  return json::object{{"id", grant.id},
                      {"name", grant["name"].value()},
                      {"status", name_of(status_at(grant, tx.now))},
                      {"projects", projects},
                      {"scopes", grant["scopes"].value()},
                      {"max_live_runs", grant["max_live_runs"].value()},
                      {"created_at", grant["_created_at"].value()},
                      {"expires_at", grant["expires_at"].value()}};
}

struct Grant {
  static constexpr OpInfo info{
      "karsa/access/grant", Access::people, Mode::write, Base::server,
      "Let a guest into projects that the caller owns. Gives `{id, token}`; the token is shown once."};
  Param<std::string> name{"What its work is attributed to, such as ci."};
  Param<std::vector<std::string>> projects{"Their slugs or ids."};
  Param<std::vector<std::string>> scopes{"Of observe, dispatch, control and review."};
  Param<double> expires_in_hours{"Up to a year."};
  OptionalParam<int64_t> max_live_runs{
      "How many runs its work may have at once: 1 to 64, 2 by default. The rest wait."};

  json::value run(Call& call) const {
    if (projects->empty() || scopes->empty()) fail(Reason::invalid, "a grant needs at least one project and one scope");
    if (!(*expires_in_hours > 0 && *expires_in_hours <= kLongestHours))
      fail(Reason::invalid, "`expires_in_hours` is over 0, and at most {}", kLongestHours);
    const auto live_runs = max_live_runs->value_or(kUsualLiveRuns);
    if (live_runs < 1 || live_runs > kMostLiveRuns) fail(Reason::invalid, "`max_live_runs` is 1 to {}", kMostLiveRuns);
    std::set<std::string> ids;
    std::set<std::string> given;
    for (const auto& reference : *projects) {
      const auto project = karsa::projects().find(call, reference);
      require_owner(call, project);
      ids.insert(project.id);
    }
    for (const auto& scope : *scopes) {
      if (!enum_named<Scope>(to_lower(trim(scope))))
        fail(Reason::invalid, "'{}' is no scope; there are {}", excerpt(scope, 40), fmt::join(names_of<Scope>(), ", "));
      given.insert(to_lower(trim(scope)));
    }
    const auto [grant, token] = issue_grant(call.tx, call.caller.user,
                                            {{"name", to_slug(*name)},
                                             {"projects", json::value_from(ids)},
                                             {"scopes", json::value_from(given)},
                                             {"max_live_runs", live_runs}},
                                            Duration(static_cast<int64_t>(*expires_in_hours * 3'600'000)));
    call.is_confidential = true;
    auto result = shown(call.tx, grant);
    result.as_object()["token"] = token;
    return result;
  }
};
BOOST_DESCRIBE_STRUCT(Grant, (), (name, projects, scopes, expires_in_hours, max_live_runs))

struct ListGrants {
  static constexpr OpInfo info{"karsa/access/list", Access::people, Mode::read, Base::server,
                               "The caller's latest 1,000 grants, those from join links too, without their tokens."};

  static json::value run(Call& call) {
    json::array grants;
    for (const auto& grant :
         list_documents(call.tx.db, {.where = grants_of(call.caller.user), .descending = true, .limit = 1000}))
      grants.push_back(shown(call.tx, grant));
    return grants;
  }
};
BOOST_DESCRIBE_STRUCT(ListGrants, (), ())

struct Revoke {
  static constexpr OpInfo info{
      "karsa/access/revoke", Access::people, Mode::write, Base::server,
      "End a grant, with the work that it has queued and in flight, its streams and its places in channels."};
  Param<std::string> id{"Its id, or the name of one that is active."};

  json::value run(Call& call) const {
    auto found = list_documents(call.tx.db, {grants_of(call.caller.user)
                                                 .also(field_is("name", to_lower(*id)))
                                                 .also(field_is("status", name_of(GrantStatus::active)))});
    if (const auto by_id =
            id->contains('_') ? resolve_document(call.tx.db, grants_of(call.caller.user), *id) : std::nullopt)
      found = {*by_id};
    if (found.empty()) fail(Reason::not_found, "you have no such grant; `karsa access list` shows yours");
    if (found.size() > 1)
      fail(Reason::conflict, "{} and {} both have that name; give the id", found[0].id, found[1].id);
    end_grant(call.tx, UserId(found.front().id), GrantStatus::revoked);
    return shown(call.tx, get_document(call.tx.db, found.front().id));
  }
};
BOOST_DESCRIBE_STRUCT(Revoke, (), (id))

void cancel_runs(Transaction& tx, const UserId& grant, const std::vector<Document>& runs, const std::string& reason) {
  for (const auto& run : runs) {
    tx.db.execute("UPDATE delivery SET run = NULL WHERE agent = ? AND run = ? AND instr(ifnull(cause, ''), ?) = 0",
                  {run["user_id"].text(), run.id, grant});
    finish_run(tx, RunId(run.id), {RunStatus::cancelled, reason});
  }
}

}  // namespace

void declare_grant_ops(Registry& registry) {
  registry.add<Grant>();
  registry.add<ListGrants>();
  registry.add<Revoke>();
}

Issued issue_grant(Transaction& tx, const UserId& maker, json::object fields, Duration life) {
  Document grant{new_id("grant"), private_space_of(maker), "grant", std::move(fields)};
  auto token =
      fmt::format("{}{}_{}", kTokenStart, grant.id.substr(grant.id.find('_') + 1), random_text(kSecretLetters));
  grant.frontmatter.emplace("max_live_runs", kUsualLiveRuns);
  // As an author it closes private hosts and shared folders, and leaves public hosts to the outside mark.
  merge_patch(grant.frontmatter, {{"_slug", fmt::format("{}-{}", grant["name"].text(), random_text(6))},
                                  {"status", name_of(GrantStatus::active)},
                                  {"expires_at", to_timestamp(tx.now + life)},
                                  {"network", json::object{{"mode", "auto"}}},
                                  {"_hash", sha256(token)}});
  insert_document(tx, grant, maker);
  set_alarm(tx, AlarmKind::expiry, grant.id, tx.now + life);
  return {std::move(grant), std::move(token)};
}

void end_grant(Transaction& tx, const UserId& id, GrantStatus status) {
  auto grant = find_document(tx.db, id.str());
  if (!grant || (*grant)["status"] != name_of(GrantStatus::active)) return;
  grant->frontmatter["status"] = name_of(status);
  save_document(tx, *grant);
  clear_alarm(tx, AlarmKind::expiry, id.str());
  const auto reason = fmt::format("the grant {} {}", (*grant)["name"].text(),
                                  status == GrantStatus::expired ? "has expired" : "was revoked");
  for (const auto& member : memberships_of(tx.db, id)) remove_member(tx, member, fmt::format("is out: {}.", reason));
  for (const auto& project : list_documents(tx.db, {in_collection({}, "project")}))
    stop_work_of(tx, id, ProjectId(project.id), reason);
  // What waits is dropped as it comes up.
  release_hold(tx, id.str());
  tx.db.execute("DELETE FROM mail WHERE sender = ?1 OR recipient = ?1", {id});
}

void stop_work_of(Transaction& tx, const UserId& grant, const ProjectId& project, const std::string& reason) {
  withdraw_cards(tx, project, caused_by(grant, "cause.authors"));
  withdraw_cards(tx, project, field_is("user_id", grant.str()));
  cancel_tasks(tx, project, caused_by(grant, "_authors"), reason);
  cancel_runs(tx, grant, running_in(tx.db, project, caused_by(grant, "cause.authors")), reason);
  judge_chains_again(tx, project);
}

void stop_turns_of(Transaction& tx, const UserId& grant, const ChatId& chat, const std::string& reason) {
  tx.db.execute("DELETE FROM delivery WHERE chat = ? AND run IS NULL AND instr(cause, ?) > 0", {chat, grant});
  tx.db.execute(
      "DELETE FROM mail WHERE sender = ? AND (SELECT chat FROM channel_post WHERE channel_post.message = mail.message) "
      "= ?",
      {grant, chat});
  cancel_runs(tx, grant,
              running_in(tx.db, get_document(tx.db, chat.str()).project,
                         caused_by(grant, "cause.authors").also(field_is("chat_id", chat.str()))),
              reason);
}

Caller guest_with(Transaction& tx, std::string_view bearer) {
  if (is_join_link(bearer)) return {.user = UserId(link_holder(tx, bearer)), .is_guest = true};
  const auto parts = split(bearer, '_');
  const auto grant = parts.size() == 3 && bearer.starts_with(kTokenStart)
                         ? find_document(tx.db, fmt::format("grant_{}", parts[1]))
                         : std::nullopt;
  if (!grant || !is_same_secret(sha256(bearer), (*grant)["_hash"].text()))
    fail(Reason::unauthorized, "this server knows no such token; check KARSA_TOKEN, or unset it to call as yourself");
  Caller guest{.user = UserId(grant->id), .is_guest = true};
  require_live_grant(tx, guest);
  return guest;
}

void require_live_grant(Transaction& tx, const Caller& guest) {
  if (!is_grant(guest.user)) return;
  const auto status = status_at(get_document(tx.db, guest.user.str()), tx.now);
  if (status != GrantStatus::active)
    fail(Reason::unauthorized, "this token's grant is {}; ask its owner for a new one", name_of(status));
}

Cause cause_of_guest(Database& db, const Caller& guest) {
  const auto maker = db.strings("SELECT project FROM document WHERE id = ?", {guest.user});
  return {.person = UserId(maker.empty() ? "" : maker.front()), .authors = {guest.user}, .outside = true};
}

std::optional<GrantInTheWay> grant_in_the_way(Transaction& tx, const Cause& cause) {
  for (const auto& author : cause.authors) {
    if (!is_grant(author)) continue;
    const auto grant = find_document(tx.db, author.str());
    if (!grant || status_at(*grant, tx.now) != GrantStatus::active) return GrantInTheWay{author, true};
    const auto live = tx.db.integer(
        "SELECT count(*) FROM conversation INDEXED BY conversation_under_way JOIN document ON id = run"
        " WHERE run IS NOT NULL AND instr(frontmatter -> '$.cause.authors', ?) > 0",
        {author});
    if (live >= (*grant)["max_live_runs"].integer()) return GrantInTheWay{author, false};
  }
  return std::nullopt;
}

}  // namespace karsa
