#include "base/text.hpp"
#include "features/agents/reach.hpp"
#include "features/runs/turns.hpp"
#include "tests/unit/fixture.hpp"

namespace karsa {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

// Who may call each op in their own project. Nobody may in another's.
constexpr std::array<std::pair<Access, std::string_view>, 5> kWhoMay{{
    {Access::members,
     "*/create */delete */get */list */update agent-file/delete agent-file/get agent-file/list agent-file/put "
     "agent/accept agent/decline agent/handoff agent/inbox agent/list agent/loans agent/send agent/spawn "
     "agent/templates app/check app/config-options app/get app/list app/set-key approval/get approval/list "
     "browser/back browser/choose browser/click browser/close browser/open browser/press browser/read "
     "browser/screenshot browser/type channel/image channel/send-image "
     "git/push github/checks github/comment github/comments github/diff github/logs github/open github/prs github/show "
     "channel/event channel/join channel/leave channel/mode channel/read channel/rename channel/send "
     "channel/status chat/create chat/delete chat/get chat/list chat/update collection/create collection/delete "
     "collection/get collection/list collection/update connection/get connection/list event-schema/list "
     "event/create event/list event/wait file/delete file/get file/list file/put file/read fn/call fn/create "
     "fn/delete fn/get fn/list fn/update git/commit http/request ingress/get ingress/list manual/read "
     "mail/delete mail/draft mail/folders mail/label mail/move mail/read mail/reply mail/save mail/search mail/send "
     "memory/create memory/delete memory/get memory/list message/create message/delete message/get message/list "
     "message/reply message/thread message/update notification/create notification/get notification/list "
     "notifier/get notifier/list op/list package/list peer/diff peer/list peer/read peer/status peer/test "
     "price/list project/current project/get project/list review/add review/get review/list review/request "
     "review/resolve rule/get rule/list run/diff run/get run/list run/log run/start run/undo secret/create "
     "secret/delete secret/get secret/list secret/update server/settings server/status skill/add skill/delete "
     "skill/disable skill/get skill/list skill/read sqldb/exec sqldb/query subscriber/backlog subscriber/create "
     "subscriber/delete subscriber/get subscriber/list subscriber/replay subscriber/update task/calendar "
     "task/create task/delete task/get task/list task/occurrences task/update task/why time/resolve today/get "
     "tool/call tool/list "
     "usage/get user/create user/delete user/get user/list user/update workspace/create workspace/delete "
     "workspace/get workspace/join workspace/list workspace/message workspace/progress workspace/remove "},
    {Access::consent,
     "app/configure app/disable app/enable app/remove app/upgrade ingress/create ingress/delete ingress/update "
     "package/install server/configure server/pause server/resume skill/enable workspace/land "},
    {Access::agents, "agent/ctx agent/done agent/request-access agent/wait question/ask "},
    {Access::people,
     "access/grant access/list access/revoke agent/end-loans agent/exec agent/login agent/restart agent/start "
     "agent/stop approval/decide audit/list audit/verify chat/archive chat/link chat/mode chat/open "
     "chat/remove-member chat/reset connection/check connection/create connection/delete connection/update fn/network "
     "ingress/rotate member/add member/remove notification/read notification/rules notifier/create notifier/delete "
     "notifier/test price/set project/create project/delete project/overview project/update project/use "
     "rule/delete rule/update run/cancel run/receipt server/diagnose task/export task/run "
     "telegram/list telegram/pair telegram/unpair user/personal-folders "},
    {Access::root, "server/restore server/snapshot system/setup "},
}};

std::optional<Access> who_may(std::string_view op) {
  for (const auto& [who, ops] : kWhoMay) {
    if (std::ranges::contains(split(ops, ' '), op)) return who;
  }
  return std::nullopt;
}

// Params of the right shape, so that a call gets past the check of its params.
std::string well_formed(const Op& op, std::string_view text = "x") {
  json::object params;
  for (const auto& param : op.params) {
    if (param.required || param.name == "id")
      params[param.name] = param.type == JsonType::object  ? json::value(json::object{})
                           : param.type == JsonType::array ? json::value(json::array{})
                           : param.type == JsonType::integer || param.type == JsonType::number ? json::value(1)
                           : param.type == JsonType::boolean                                   ? json::value(false)
                                                                                               : json::value(text);
  }
  return json::serialize(params);
}

bool takes_id(const Op& op) { return std::ranges::contains(op.params, "id", &Field::name); }

class Rights : public ApiTest {
 protected:
  // An agent of bob's, in his project `other`.
  Caller foreign_agent() {
    const auto project = call("project/create", R"({"frontmatter": {"name": "other"}})", bob, "");
    call("package/install", R"({"package": "shell"})", bob, "other");
    const auto run = call("agent/exec", R"({"agent": "shell", "command": ["true"]})", bob, "other");
    return {.user = UserId(JsonView(run)["frontmatter"]["user_id"].text()),
            .run = RunId(id_of(run)),
            .project = ProjectId(id_of(project))};
  }

  // Has the agent write the word in every way that it can.
  void write_everywhere(const Caller& writer, const std::string& word) {
    const std::vector<std::pair<std::string, std::string>> calls{
        {"chat/create", R"({"frontmatter": {"_slug": "talk", "title": "WORD"}, "body": "WORD"})"},
        {"message/create", R"({"frontmatter": {"chat_id": "talk"}, "body": "WORD @ann"})"},
        {"task/create", R"({"frontmatter": {"title": "WORD", "status": "blocked", "reason": "WORD"}, "body": "WORD"})"},
        {"task/create", fmt::format(R"({{"frontmatter": {{"title": "WORD", "status": "ready", "when": "{}"}}}})",
                                    to_timestamp(now + std::chrono::minutes(1)))},
        {"user/create", R"({"frontmatter": {"_slug": "aide", "name": "WORD"}, "body": "WORD"})"},
        {"memory/create", R"({"frontmatter": {}, "body": "WORD"})"},
        {"secret/create", R"({"frontmatter": {"title": "WORD"}, "value": "v"})"},
        {"collection/create", R"({"frontmatter": {"slug": "lead", "name": "WORD"}})"},
        {"lead/create", R"({"frontmatter": {"note": "WORD"}})"},
        {"fn/create", R"({"slug": "tally", "code": "#!/bin/sh\necho WORD"})"},
        {"subscriber/create", R"({"frontmatter": {"fn": "tally", "matches": [{"type": "a/b"}]}, "body": "WORD"})"},
        {"event/create", R"({"type": "shop/x", "payload": "WORD"})"},
        {"notification/create", R"({"title": "WORD"})"},
        {"file/put", R"({"id": "file_1", "name": "WORD", "size": 0})"},
        {"question/ask", R"({"text": "WORD"})"}};
    for (const auto& [op, params] : calls) call(op, replace_all(params, "WORD", word), writer);
    const auto card = call("agent/request-access", fmt::format(R"({{"folders": ["/srv/{}"]}})", word), writer);
    call("approval/decide",
         fmt::format(R"({{"id": "{}", "decision": "never"}})", JsonView(card)["approval_id"].text()));
  }

  // One of each sort.
  std::vector<std::string> sample_ids() {
    std::vector<std::string> ids;
    store.read_here([&](Transaction& tx) {
      ids = tx.db.strings(
          "SELECT max(id) FROM document GROUP BY collection, frontmatter ->> '$._outside', frontmatter ->> '$.kind', "
          "frontmatter ->> '$.status'");
    });
    return ids;
  }

  Cause cause_in(const RunId& run) {
    return cause_from(JsonView(call("run/get", fmt::format(R"({{"id": "{}"}})", run)))["frontmatter"]["cause"]);
  }

  // The caller hands a task to an agent, which then calls from its run.
  Caller delegate(const Caller& from, std::string_view to) {
    const auto task = call(
        "task/create",
        fmt::format(R"({{"frontmatter": {{"title": "work", "status": "ready", "assignee_id": "{}"}}}})", to), from);
    const auto fields = JsonView(task)["frontmatter"];
    return {
        .user = UserId(fields["assignee_id"].text()), .run = RunId(fields["_run_id"].text()), .project = from.project};
  }

  Reach reach_in(const Caller& caller) {
    Reach reach;
    const auto cause = cause_in(caller.run);
    store.read_here(
        [&](Transaction& tx) { reach = reach_of(tx.db, get_document(tx.db, caller.user.str()), cause, ""); });
    return reach;
  }

  void approve_the_card() {
    const auto id = listed("approval", "id", R"({"q": "status = 'pending'"})").at(0);
    const auto card = call("approval/decide", fmt::format(R"({{"id": "{}", "decision": "approve"}})", id));
    ASSERT_EQ(JsonView(card)["frontmatter"]["status"].text(), "done") << card;
  }
};

TEST_F(Rights, EveryOpIsInTheTableAndDescribed) {
  size_t entries = 0;
  for (const auto& [who, ops] : kWhoMay) entries += split(trim(ops), ' ').size();
  EXPECT_EQ(entries, all_ops().all().size());
  for (const auto& [name, op] : all_ops().all()) {
    EXPECT_EQ(who_may(name.substr(6)), op.access) << name << " needs its entry in kWhoMay";
    EXPECT_FALSE(op.help.empty()) << name;
    EXPECT_THAT(op.params, testing::Each(testing::Field(&Field::help, Not(IsEmpty())))) << name;
  }
}

TEST_F(Rights, EveryOpAnswersAStrangerAForeignAgentAndTheAgentAsTheTableSays) {
  const auto foreigner = foreign_agent();
  const auto shell = agent("shell");
  const auto ingress = id_of(call("ingress/create", R"({"display_name": "hook"})"));
  call("project/update", R"({"id": "shop", "patch": {"path": "/srv/shop"}})");
  call("workspace/create", R"({"frontmatter": {"_slug": "command"}})");
  const auto skill = call("skill/add", R"({"text": "---\nname: command\ndescription: A skill.\n---\nDo it."})");
  const std::map<std::string, std::string> particular{
      {"app/remove", R"({"id": "command", "with_agents": true})"},
      {"server/configure", R"({"name": "keep_runs_days"})"},
      {"skill/enable",
       fmt::format(R"({{"id": "command", "version": "{}"}})", JsonView(skill)["frontmatter"]["version"].text())}};
  for (const auto& [name, op] : all_ops().all()) {
    SCOPED_TRACE(name);
    const auto method = name.substr(6);
    const auto who = who_may(method).value();
    const auto params = particular.contains(method)
                            ? particular.at(method)
                            : well_formed(op, method.starts_with("ingress/") ? ingress : "command");
    const auto* no_project = "not_found: you have no project";
    EXPECT_THAT(outcome(method, params, bob), StartsWith(who == Access::root     ? "forbidden: only root"
                                                         : who == Access::agents ? "forbidden: only an agent"
                                                                                 : no_project));
    EXPECT_THAT(outcome(method, params, foreigner),
                StartsWith(who >= Access::people ? "forbidden: only a person" : no_project));
    const auto own = outcome(method, params, shell);
    if (is_one_of(method, {"server/configure", "server/pause", "server/resume", "server/settings"})) {
      EXPECT_THAT(own, StartsWith("forbidden: only a person, or an agent of the System project"));
      continue;
    }
    EXPECT_EQ(own.starts_with("forbidden: only a"), who >= Access::people) << own;
    EXPECT_TRUE(who != Access::consent || own.starts_with("approval_pending")) << own;
    EXPECT_THAT(own, Not(StartsWith("internal")));
  }
}

TEST_F(Rights, NoIdOfAnotherProjectWorksFromOnesOwn) {
  write_everywhere(agent("shell"), "private");
  const auto ids = sample_ids();
  const auto foreigner = foreign_agent();
  for (const auto& [name, op] : all_ops().all()) {
    if (!takes_id(op) || op.mode == Mode::session || op.access == Access::root) continue;
    for (const auto& id : ids) {
      for (const auto* caller : {&bob, &foreigner})
        EXPECT_NE(outcome(name.substr(6), well_formed(op, id), *caller, "other"), "ok") << name << " " << id;
    }
  }
}

TEST_F(Rights, NoOpGivesOutsideTextWithoutTheMark) {
  const auto writer = agent("shell");
  store.write_and_wait([&](Transaction& tx) { mark_run(tx, writer.run, "a test"); });
  write_everywhere(writer, "planted");
  const auto ids = sample_ids();
  auto reader = agent("shell");
  int found = 0;
  for (const auto& [name, op] : all_ops().all()) {
    if (op.access != Access::members || (op.mode != Mode::read && !name.ends_with("/update"))) continue;
    for (const auto& id : takes_id(op) ? ids : std::vector<std::string>{"x"}) {
      const auto reply = send(replace_all(name.substr(6), "*", "lead"), well_formed(op, id), reader);
      const auto* answer = std::get_if<Answer>(&reply);
      if (!std::string_view(answer != nullptr ? json::serialize(answer->result) : std::get<Error>(reply).what())
               .contains("planted"))
        continue;
      ++found;
      EXPECT_TRUE(cause_in(reader.run).outside) << name << " " << id;
      reader = agent("shell");
    }
  }
  EXPECT_GT(found, 25);
}

TEST_F(Rights, AnAgentCannotGrowItsRightsThroughAnAgentThatItMakes) {
  call("user/update", R"({"id": "shell", "patch": {"network": {"mode": "none"}}})");
  const auto shell = agent("shell");
  const auto made = call("user/create", R"({"frontmatter": {"_slug": "aide"}})", shell);
  EXPECT_EQ(JsonView(made)["frontmatter"]["network"]["mode"].text(), "none");
  const auto other_runner = json::serialize(call("user/get", R"({"id": "command"})").at("frontmatter").at("wake"));
  for (const auto& right :
       std::vector<std::string>{R"("network": {"mode": "auto"})", R"("concurrency_limit": 64)",
                                R"("wake": )" + other_runner, R"("file_access": {"folders": [{"path": "/srv/x"}]})",
                                R"("budget": {"day_usd": 1000})", R"("policy": {"send": "run"})"}) {
    EXPECT_THAT(outcome("user/create", fmt::format(R"({{"frontmatter": {{"_slug": "x", {}}}}})", right), shell),
                StartsWith("approval_pending"));
    for (const auto* whom : {"aide", "shell"}) {
      EXPECT_THAT(outcome("user/update", fmt::format(R"({{"id": "{}", "patch": {{{}}}}})", whom, right), shell),
                  StartsWith("approval_pending"));
    }
  }
  EXPECT_EQ(call("user/get", R"({"id": "aide"})"), made);
  EXPECT_EQ(outcome("user/update", R"({"id": "aide", "body": "Be brief."})", shell), "ok");
  EXPECT_THAT(outcome("user/update", R"({"id": "aide", "patch": {"_authors": null}})", shell), StartsWith("invalid"));
  EXPECT_THAT(outcome("user/delete", R"({"id": "command"})", shell), StartsWith("approval_pending"));
  EXPECT_THAT(outcome("user/update", R"({"id": "ann", "patch": {"name": "x"}})", shell), StartsWith("forbidden"));
}

TEST_F(Rights, ConsentGivesANewAgentOnlyWhatItsCardShows) {
  call("user/update", R"({"id": "shell", "patch": {"network": {"mode": "none"}, "budget": {"day_usd": 1}}})");
  send("user/create", R"({"frontmatter": {"_slug": "aide", "concurrency_limit": 9}})", agent("shell"));
  approve_the_card();
  const auto aide = call("user/get", R"({"id": "aide"})").at("frontmatter");
  EXPECT_EQ(JsonView(aide)["concurrency_limit"].integer(), 9);
  EXPECT_EQ(JsonView(aide)["network"]["mode"].text(), "none");
  EXPECT_EQ(JsonView(aide)["budget"]["day_usd"].number(), 1);
}

TEST_F(Rights, HostsFromCardsOpenNoPrivateAddress) {
  const auto shell = agent("shell");
  for (const auto* host : {"localhost:5432", "10.0.0.7", "[fd00::1]"}) {
    EXPECT_THAT(outcome("agent/request-access", fmt::format(R"({{"hosts": ["{}"]}})", host), shell),
                StartsWith("forbidden: no card opens"));
    EXPECT_THAT(
        outcome("user/create",
                fmt::format(R"({{"frontmatter": {{"_slug": "x", "network": {{"allow": ["{}"]}}}}}})", host), shell),
        StartsWith("forbidden: no card opens"));
  }
  call("user/update", R"({"id": "shell", "patch": {"network": {"mode": "none", "allow": ["listed.test"]}}})");
  const auto card = call("agent/request-access", R"({"hosts": ["asked.test"]})", shell);
  call("approval/decide", fmt::format(R"({{"id": "{}", "decision": "always"}})", JsonView(card)["approval_id"].text()));
  send("user/update", R"({"id": "shell", "patch": {"name": "Sh", "network": {"public_only": null,
       "allow": ["listed.test", "asked.test", "patched.test"]}}})",
       shell);
  approve_the_card();
  const auto network = reach_in(shell).network;
  for (const std::string host : {"listed.test", "asked.test", "patched.test"}) {
    EXPECT_TRUE(network.may_dial({host, 443}, AddressKind::public_host)) << host;
    EXPECT_EQ(network.may_dial({host, 443}, AddressKind::internal), host == "listed.test") << host;
  }
}

TEST_F(Rights, HandedWorkGetsOnlyWhatBothAgentsHave) {
  call("user/update", R"({"id": "shell", "patch": {"network": {"mode": "none", "allow": ["both.test"]},
       "file_access": {"folders": [{"path": "/srv/a"}, {"path": "/srv/a/out", "write": true}]}}})");
  call("user/update", R"({"id": "command", "patch": {"policy": {"send": "run"}, "network": {"allow": ["localhost:81"]},
       "file_access": {"folders": [{"path": "/srv/a", "write": true}, {"path": "/srv/b"}]}}})");
  call("connection/create", R"({"frontmatter": {"_slug": "any", "base_url": "https://api.test"}})");
  call("connection/create",
       R"({"frontmatter": {"_slug": "its", "base_url": "https://api.test", "user_id": "command"}})");
  const auto lent = delegate(agent("shell"), "command");
  const auto reach = reach_in(lent);
  EXPECT_THAT(reach.folders, ElementsAre(SharedFolder{"/srv/a", 1000, false}, SharedFolder{"/srv/a/out", 1000, true}));
  EXPECT_TRUE(reach.network.may_look_up({"both.test", 443}));
  EXPECT_FALSE(reach.network.may_look_up({"other.test", 443}));
  EXPECT_THAT(reach.network.forwarded_ports(), IsEmpty());
  const auto* post = R"({"connection": "any", "method": "POST", "path": "/"})";
  const auto* get = R"({"connection": "its", "method": "GET", "path": "/"})";
  EXPECT_THAT(outcome("http/request", post, lent), StartsWith("approval_pending"));
  EXPECT_THAT(outcome("http/request", get, lent), StartsWith("forbidden"));
  // Passing it on once more sheds nothing.
  EXPECT_THAT(outcome("http/request", post, delegate(lent, "command")), StartsWith("approval_pending"));
  for (const auto* params : {post, get}) EXPECT_EQ(outcome("http/request", params, agent("command")), "ok");
}

TEST_F(Rights, WorkCannotShedTheAgentThatBoundsIt) {
  call("user/create", R"({"frontmatter": {"_slug": "aide"}})", agent("command"));
  call("user/update", R"({"id": "aide", "patch": {"network": {"mode": "none"}}})");
  EXPECT_THAT(outcome("user/delete", R"({"id": "aide"})", delegate(agent("aide"), "command")),
              StartsWith("approval_pending"));
  EXPECT_EQ(outcome("user/delete", R"({"id": "aide"})", agent("command")), "ok");
}

TEST_F(Rights, ASubscriberCarriesTheBoundsOfTheAgentThatMadeIt) {
  const auto shell = agent("shell");
  call("subscriber/create", R"({"frontmatter": {"user": "command", "matches": [{"type": "shop/go"}]}})", shell);
  call("event/create", R"({"type": "shop/go"})");
  EXPECT_THAT(cause_in(RunId(listed("task", "_run_id").at(0))).authors, ElementsAre(shell.user));
}

TEST_F(Rights, AnAgentCannotRewriteWhatOthersSaid) {
  const auto shell = agent("shell");
  call("chat/create", R"({"frontmatter": {"_slug": "its"}})", shell);
  const auto said = fmt::format(
      R"({{"id": "{}"}})", id_of(call("message/create", R"({"frontmatter": {"chat_id": "its"}, "body": "hello"})")));
  for (const auto* op : {"message/update", "message/delete"})
    EXPECT_THAT(outcome(op, said, shell), StartsWith("forbidden"));
  EXPECT_THAT(outcome("chat/delete", R"({"id": "its"})", shell), StartsWith("forbidden"));
  EXPECT_THAT(outcome("run/log", fmt::format(R"({{"id": "{}"}})", agent("command").run), shell),
              StartsWith("forbidden"));
}

TEST_F(Rights, ACallFromARunThatHasEndedDoesNothing) {
  const auto shell = agent("shell");
  store.write_and_wait([&](Transaction& tx) { finish_run(tx, shell.run, {RunStatus::completed, ""}); });
  EXPECT_THAT(outcome("chat/create", R"({"frontmatter": {}})", shell), HasSubstr("this run has ended"));
}

TEST_F(Rights, OthersSecretsDoNotExist) {
  call("package/install", R"({"package": "codex"})");
  const auto his = id_of(call("secret/create", R"({"frontmatter": {"title": "his"}, "value": "v"})", bob, ""));
  const auto hers = id_of(call("secret/create", R"({"frontmatter": {"title": "hers"}, "value": "v"})"));
  EXPECT_THAT(
      outcome("app/set-key", fmt::format(R"({{"id": "codex", "env": "OPENAI_API_KEY", "secret": "{}"}})", his), ann),
      StartsWith("not_found"));
  const auto shell = agent("shell");
  EXPECT_THAT(outcome("secret/update", fmt::format(R"({{"id": "{}", "value": "x"}})", hers), shell),
              StartsWith("not_found"));
  EXPECT_THAT(
      outcome("secret/create",
              fmt::format(R"({{"frontmatter": {{"title": "x", "_ownerId": "{}"}}, "value": "v"}})", ann.user), shell),
      StartsWith("forbidden"));
  EXPECT_THAT(listed("secret", "title"), ElementsAre("hers"));
}

}  // namespace
}  // namespace karsa
