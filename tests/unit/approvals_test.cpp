// Action classes, cards, standing rules, the ledger, memory and chains.
#include <regex>

#include "base/text.hpp"
#include "features/agents/memory.hpp"
#include "features/agents/reach.hpp"
#include "features/approvals/approvals.hpp"
#include "features/runs/prompts.hpp"
#include "tests/unit/fixture.hpp"

namespace karsa {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;

class Approvals : public ApiTest {
 protected:
  Approvals() {
    call("connection/create", R"({"frontmatter": {"_slug": "api", "base_url": "https://api.test",
         "classes": [{"path": "/charges", "class": "finance"}]}})");
    stand_ins.web = [this](const WebRequest& request) {
      sent.push_back(request.body);
      return WebReply{200, "text/plain", "from outside"};
    };
  }

  static std::string request(std::string_view body, std::string_view path = "/mail", std::string_view verb = "POST") {
    json::object params{{"connection", "api"}, {"method", verb}, {"path", path}};
    if (!body.empty()) params["body"] = body;
    return json::serialize(params);
  }
  std::string post(const Caller& caller, std::string_view body, std::string_view path = "/mail") {
    return outcome("http/request", request(body, path), caller);
  }

  void set_policy(std::string_view policy) {
    call("user/update", fmt::format(R"({{"id": "shell", "patch": {{"policy": {}}}}})", policy));
  }
  std::vector<std::string> pending(std::string_view field = "id") {
    return listed("approval", field, R"({"q": "status = 'pending'"})");
  }
  // On the oldest card that is pending.
  std::string decide(std::string_view decision, std::string_view more = "") {
    return outcome("approval/decide",
                   fmt::format(R"({{"id": "{}", "decision": "{}" {}}})", pending().at(0), decision, more), ann);
  }

  Document document(std::string_view id) {
    Document found;
    store.read_here([&](Transaction& tx) { found = get_document(tx.db, id); });
    return found;
  }
  bool is_marked(const Caller& caller) { return cause_of(document(caller.run.str())).outside; }
  Caller marked(std::string_view handle) {
    auto caller = agent(handle);
    call("http/request", request("", "/", "GET"), caller);
    sent.clear();
    return caller;
  }
  void finish(const RunId& run) {
    store.write_and_wait([&](Transaction& tx) { finish_run(tx, run, {RunStatus::completed, "ok"}); });
  }

  // As `agent`, for any person and any params of karsa/agent/exec.
  Caller exec(std::string_view params, const Caller& person) {
    const auto run = document(id_of(call("agent/exec", params, person)));
    return {.user = UserId(run["user_id"].text()), .run = RunId(run.id), .project = run.project};
  }

  // The callers of the tasks' runs that are under way.
  std::vector<Caller> at_work() {
    std::vector<Caller> callers;
    for (const auto& id : listed("run", "id", R"({"q": "status = 'running' and trigger = 'task'"})")) {
      const auto run = document(id);
      callers.push_back({.user = UserId(run["user_id"].text()), .run = RunId(id), .project = run.project});
    }
    return callers;
  }
  void hand_on(const Caller& from, int number = 0) {
    call("task/create",
         fmt::format(R"({{"frontmatter": {{"title": "t{}", "status": "ready", "assignee_id": "command"}}}})", number),
         from);
  }
  // Has each run make more tasks until none starts. Returns how many ran.
  int loop(int fan_out) {
    int runs = 0;
    for (auto callers = at_work(); !callers.empty() && runs < 300; callers = at_work(), ++runs) {
      for (int number = 0; number < fan_out; ++number) hand_on(callers.front(), number);
      finish(callers.front().run);
    }
    return runs;
  }

  std::vector<std::string> sent;
};

TEST_F(Approvals, ArgumentsRaiseTheClassAndFinanceAndDestroyAlwaysAsk) {
  set_policy(R"({"send": "run", "finance": "run", "destroy": "run"})");
  const std::vector<std::pair<std::string, std::string>> rows{{request("", "/charges", "GET"), ""},
                                                              {request("", "/cards?payment_method=card", "GET"), ""},
                                                              {request("a"), ""},
                                                              {request("a", "/charges/7"), "finance"},
                                                              {request("a", "//Ch%61rges;x"), "finance"},
                                                              {request("", "/mail/7", "delete"), "destroy"},
                                                              {request("a", "/mail?%5Fm%65thod=DELETE"), "destroy"},
                                                              {request("a=1&_method=delete"), "destroy"},
                                                              {request(R"({"\u005fmethod": "delete"})"), "destroy"},
                                                              {request("form-data; name=_method"), "destroy"}};
  for (const auto& [params, kind] : rows) {
    SCOPED_TRACE(params);
    EXPECT_THAT(outcome("http/request", params, agent("shell")), StartsWith(kind.empty() ? "ok" : "approval_pending"));
    if (kind.empty()) continue;
    EXPECT_THAT(pending("class"), ElementsAre(kind));
    EXPECT_THAT(decide("always"), StartsWith("invalid"));
    decide("reject");
  }
  EXPECT_THAT(sent, SizeIs(3));
  EXPECT_THAT(post(agent("shell"), "a", "/mail/%2e%2e/charges"), StartsWith("invalid"));
}

TEST_F(Approvals, AClassHoldsForTheWholePathAndForHeadAndOneThatCannotApplyIsRefused) {
  const auto update = [this](std::string_view rule) {
    return outcome(
        "connection/update",
        fmt::format(R"({{"id": "api", "patch": {{"base_url": "https://api.test/v1", "classes": [{}]}}}})", rule), ann);
  };
  EXPECT_THAT(update(R"({"path": "/buy", "method": "POTS", "class": "finance"})"), StartsWith("invalid"));
  EXPECT_THAT(update(R"({"path": "/a b", "class": "finance"})"), StartsWith("invalid"));
  ASSERT_EQ(update(R"({"path": "/v1/buy", "method": "get", "class": "finance"})"), "ok");
  const auto shell = agent("shell");
  for (const auto* verb : {"GET", "HEAD"})
    EXPECT_THAT(outcome("http/request", request("", "/buy", verb), shell), StartsWith("approval_pending"));
  EXPECT_THAT(pending("class"), ElementsAre("finance", "finance"));
  EXPECT_EQ(outcome("http/request", request("", "/look", "GET"), shell), "ok");
}

TEST_F(Approvals, PolicyCanAskForReadsAndChangesOrTellTheOwner) {
  set_policy(R"({"read": "ask", "change": "ask", "send": "log"})");
  const auto shell = agent("shell");
  EXPECT_THAT(outcome("chat/create", R"({"frontmatter": {"title": "new"}})", shell), StartsWith("approval_pending"));
  EXPECT_THAT(outcome("chat/list", "{}", shell), StartsWith("approval_pending"));
  EXPECT_THAT(listed("chat", "title"), IsEmpty());
  decide("approve");
  decide("approve");
  EXPECT_THAT(listed("approval", "status"), ElementsAre("done", "done"));
  EXPECT_THAT(listed("chat", "_created_by"), ElementsAre(shell.user.str()));
  EXPECT_EQ(post(shell, "a"), "ok");
  EXPECT_EQ(listed("notification", "title").back(), "@shell called karsa/http/request");
}

TEST_F(Approvals, ACallIsOneCardAndIsCarriedOutOnceAsEdited) {
  const auto shell = agent("shell");
  for (int times = 0; times < 2; ++times) EXPECT_THAT(post(shell, "draft"), HasSubstr("Nothing has happened yet"));
  ASSERT_THAT(pending(), SizeIs(1));
  const auto approve = fmt::format(R"({{"id": "{}", "decision": "approve"}})", pending().at(0));
  EXPECT_THAT(outcome("approval/decide", approve, shell), StartsWith("forbidden"));
  EXPECT_THAT(decide("approve", R"(, "params": {"bdy": "x"})"), StartsWith("invalid"));
  EXPECT_THAT(sent, IsEmpty());
  finish(shell.run);
  EXPECT_EQ(decide("approve", R"(, "params": {"body": "final"})"), "ok");
  EXPECT_THAT(outcome("approval/decide", approve, ann), StartsWith("conflict"));
  EXPECT_THAT(sent, ElementsAre("final"));
}

TEST_F(Approvals, ARunThatRepeatsAnApprovedCallGetsItsResult) {
  const auto shell = agent("shell");
  post(shell, "one");
  post(shell, "two");
  decide("always");
  EXPECT_THAT(post(shell, "two"), StartsWith("approval_pending")) << "the new rule must not overtake its card";
  EXPECT_FALSE(is_marked(shell));
  EXPECT_THAT(json::serialize(call("http/request", request("one"), shell)),
              HasSubstr("nothing was done a second time"));
  EXPECT_TRUE(is_marked(shell));
  decide("approve");
  EXPECT_THAT(sent, ElementsAre("one", "two"));
}

TEST_F(Approvals, ACardIsNotSentToAnotherPlaceThanItShowed) {
  post(agent("shell"), "a");
  call("connection/update", R"({"id": "api", "patch": {"base_url": "https://elsewhere.test"}})");
  EXPECT_THAT(decide("approve"), StartsWith("conflict"));
  EXPECT_THAT(sent, IsEmpty());
}

TEST_F(Approvals, AlwaysCoversOneAgentAndDestinationForItsDailyCount) {
  const auto shell = agent("shell");
  post(shell, "1");
  decide("always", R"(, "per_day": 2)");
  EXPECT_THAT(post(shell, "x", "/other"), StartsWith("approval_pending"));
  EXPECT_THAT(post(agent("command"), "x"), StartsWith("approval_pending"));
  EXPECT_EQ(post(shell, "2"), "ok");
  EXPECT_THAT(post(shell, "3"), StartsWith("approval_pending"));
  now += std::chrono::days(1);
  EXPECT_EQ(post(shell, "4"), "ok");
  EXPECT_THAT(sent, ElementsAre("1", "2", "4"));
}

TEST_F(Approvals, NeverIsRememberedUntilItsRuleIsDeleted) {
  const auto shell = agent("shell");
  post(shell, "a");
  decide("never");
  call("agent/request-access", R"({"folders": ["/srv/a"]})", shell);
  decide("never");
  EXPECT_THAT(post(shell, "b"), HasSubstr("has said Never"));
  EXPECT_THAT(outcome("agent/request-access", R"({"folders": ["/srv/a/b/"]})", shell), HasSubstr("has said Never"));
  EXPECT_EQ(outcome("agent/request-access", R"({"folders": ["/srv/ab"]})", shell), "ok");
  call("rule/delete", fmt::format(R"({{"id": "{}"}})", listed("rule", "id").at(0)));
  EXPECT_THAT(post(shell, "b"), StartsWith("approval_pending"));
}

TEST_F(Approvals, AgentsTextCannotPassForTheCardsOwn) {
  post(agent("shell"),
       "hi\nFORGED\r\x1b[2KFORGED\xE2\x80\xA8"
       "FORGED");
  const auto card = pending("body").at(0);
  EXPECT_EQ(card.find_first_of("\r\x1b\xE2"), std::string::npos);
  for (const auto line : split(card, '\n')) EXPECT_TRUE(!line.contains("FORGED") || line.starts_with("  | ")) << line;
  call("chat/create", R"({"frontmatter": {"_slug": "talk"}})");
  for (const auto* field : {R"("kind": "card")", R"("_approval_id": "approval_1")"}) {
    EXPECT_THAT(
        outcome("message/create", fmt::format(R"({{"frontmatter": {{"chat_id": "talk", {}}}, "body": "x"}})", field),
                agent("shell")),
        StartsWith("invalid"));
  }
}

TEST_F(Approvals, AfterACrashACallThatHadNotBegunIsPendingAgain) {
  post(agent("shell"), "a");
  auto card = document(pending().at(0));
  card.frontmatter["status"] = "executing";
  store.write_and_wait([&](Transaction& tx) { save_document(tx, card); });
  store.write_and_wait(recover_approvals);
  EXPECT_EQ(decide("approve"), "ok");
  EXPECT_THAT(sent, ElementsAre("a"));
}

TEST_F(Approvals, ASendWithNoAnswerIsUncertainAndOneThatNeverLeftHasFailed) {
  for (const auto reason : {Reason::uncertain, Reason::unavailable}) {
    stand_ins.web = [&](const WebRequest& /*request*/) -> WebReply { fail(reason, "no answer"); };
    const auto shell = agent("shell");
    post(shell, "a");
    decide("approve");
    EXPECT_THAT(post(shell, "a"), StartsWith(reason == Reason::uncertain ? "uncertain" : "approval_pending"));
  }
  EXPECT_THAT(listed("approval", "status"), ElementsAre("uncertain", "failed", "pending"));
}

TEST_F(Approvals, AnExpiredCardDoesNothing) {
  post(agent("shell"), "a");
  const ApprovalId id(pending().at(0));
  store.write_and_wait([&](Transaction& tx) { expire_approval(tx, id); });
  EXPECT_THAT(outcome("approval/decide", fmt::format(R"({{"id": "{}", "decision": "approve"}})", id), ann),
              HasSubstr("it is expired"));
}

TEST_F(Approvals, ATaskWaitsForItsAnswerWithoutASlot) {
  hand_on(ann);
  const auto worker = at_work().at(0);
  call("question/ask", R"({"text": "Which colour?"})", worker);
  finish(worker.run);
  EXPECT_THAT(at_work(), IsEmpty());
  call("app/enable", R"({"id": "command"})");
  EXPECT_THAT(json::serialize(call("project/overview")),
              HasSubstr(R"("handle":"command","role":null,"state":"waiting")"));
  decide("approve", R"(, "answer": "teal")");
  EXPECT_THAT(document(document(at_work().at(0).run.str())["_notes"].strings().at(0)).body,
              HasSubstr("answered: teal"));
}

TEST_F(Approvals, TheLedgerReplaysCreatesAndSendsWithinOneRun) {
  set_policy(R"({"send": "run"})");
  const auto shell = agent("shell");
  const auto first = call("chat/create", R"({"frontmatter": {"title": "a"}, "body": "b"})", shell);
  const auto again = call("chat/create", R"({"body": "b", "frontmatter": {"title": "a"}})", shell);
  EXPECT_EQ(id_of(again), id_of(first));
  EXPECT_TRUE(JsonView(again)["_note"]);
  for (const auto* title : {"x", "y", "x"})
    call("chat/update", fmt::format(R"({{"id": "{}", "patch": {{"title": "{}"}}}})", id_of(first), title), shell);
  call("chat/create", R"({"frontmatter": {"title": "a"}, "body": "b"})", agent("shell"));
  EXPECT_THAT(listed("chat", "title"), ElementsAre("x", "a"));
  for (const auto& params : {request("send"), request("", "/", "GET")}) {
    for (int times = 0; times < 2; ++times) call("http/request", params, shell);
  }
  EXPECT_THAT(sent, ElementsAre("send", "", ""));
}

TEST_F(Approvals, ARetryFromAnotherRunGetsTheMarkWithTheResult) {
  for (int times = 0; times < 2; ++times) {
    const auto shell = agent("shell");
    gate.call_and_wait({shell, "shop", "karsa/http/request", json::parse(request("", "/", "GET")).as_object(), "key"});
    EXPECT_TRUE(is_marked(shell));
  }
  EXPECT_THAT(sent, SizeIs(1));
}

TEST_F(Approvals, UnderTheMarkSendsAskUnlessARuleCoversThem) {
  set_policy(R"({"send": "run"})");
  EXPECT_THAT(post(marked("shell"), "a"), StartsWith("approval_pending"));
  EXPECT_THAT(pending("body").at(0), HasSubstr("It has read outside text"));
  decide("always");
  EXPECT_EQ(post(marked("shell"), "b"), "ok");
}

TEST_F(Approvals, TheMarkFollowsTheChainAndLeavesOnlyKnownHostsOpen) {
  const auto shell = marked("shell");
  hand_on(shell);
  const auto cause = cause_of(document(at_work().at(0).run.str()));
  const auto worker = document(at_work().at(0).user.str());
  NetworkPolicy network;
  store.write_and_wait([&](Transaction& tx) {
    remember_host(tx, shell.project, "known.test:443");
    network = reach_of(tx.db, worker, cause, "").network;
  });
  EXPECT_EQ(network.mode, NetworkMode::ask);
  EXPECT_TRUE(network.may_look_up({"known.test", 443}));
  EXPECT_FALSE(network.may_dial({"known.test", 443}, AddressKind::internal));
  EXPECT_FALSE(network.may_look_up({"new.test", 443}));
}

TEST_F(Approvals, AMemoryIsHeldUnderTheMarkOrForAnotherAgent) {
  const auto own = agent("command");
  hand_on(agent("shell"));
  const auto remember = [&](const Caller& caller, std::string_view fact) {
    return id_of(call("memory/create", fmt::format(R"({{"frontmatter": {{}}, "body": "{}"}})", fact), caller));
  };
  const auto remembered = [&] {
    std::string lines;
    store.read_here([&](Transaction& tx) { lines = memories_of(tx.db, get_document(tx.db, own.user.str())); });
    return std::regex_replace(lines, std::regex(R"( \(mem_\w+\))"), "");
  };
  const auto plain = remember(own, "plain\\n# fact");
  remember(marked("command"), "accepted");
  remember(at_work().at(0), "refused");
  EXPECT_EQ(remembered(), "- plain # fact\n");
  decide("approve");
  decide("reject");
  EXPECT_THAT(outcome("memory/delete", fmt::format(R"({{"id": "{}"}})", plain), marked("command")),
              StartsWith("approval_pending"));
  EXPECT_EQ(remembered(), "- plain # fact\n- accepted\n");
  EXPECT_THAT(listed("memory", "id"), SizeIs(2));
}

TEST_F(Approvals, AHeldMemoryEndsWithItsCard) {
  const auto hold = [&] {
    return id_of(call("memory/create", R"({"frontmatter": {}, "body": "a fact"})", marked("command")));
  };
  call("memory/delete", fmt::format(R"({{"id": "{}"}})", hold()));
  EXPECT_THAT(pending(), IsEmpty());
  hold();
  store.write_and_wait([card = document(pending().at(0))](Transaction& tx) {
    withdraw_cards(tx, card.project, field_is("id", card.id));
  });
  EXPECT_THAT(listed("memory", "id"), IsEmpty());
}

TEST_F(Approvals, AnotherAgentsTextIsFencedWithAFreshNonce) {
  hand_on(agent("shell"));
  const auto worker = at_work().at(0);
  const auto task = document(listed("task", "id").at(0));
  std::array<std::string, 2> prompts;
  store.read_here([&](Transaction& tx) {
    for (auto& prompt : prompts) prompt = task_for_model(tx.db, task, worker.user);
  });
  EXPECT_TRUE(
      std::regex_search(prompts[0], std::regex(R"(<outside-(\w{12})>\nt0\s+</outside-\1>\n.*the agent @shell)")))
      << prompts[0];
  EXPECT_NE(prompts[0], prompts[1]);
}

TEST_F(Approvals, AnotherAgentsProgressNotesAndClaimsAreFenced) {
  call("workspace/create", R"({"frontmatter": {"_slug": "api"}})");
  call("chat/link", R"({"id": "ops"})");
  const auto writer = exec(R"({"agent": "shell", "command": ["true"], "workspace": "api"})", ann);
  const auto reader = agent("command");
  const auto source_of = [&](std::string_view op, std::string_view params) {
    return std::get<Answer>(send(op, params, reader)).foreign_source;
  };
  constexpr std::string_view kStateAlone = R"({"channel": "ops", "kinds": ["text"], "include_state": true})";
  EXPECT_EQ(source_of("peer/list", "{}"), "");
  EXPECT_EQ(source_of("channel/read", kStateAlone), "");
  call("workspace/progress", R"({"text": "half done"})", writer);
  call("channel/event", R"({"channel": "ops", "kind": "claim", "subject": "docs"})", writer);
  EXPECT_THAT(source_of("peer/list", "{}"), StartsWith("other agents"));
  EXPECT_THAT(source_of("channel/read", kStateAlone), StartsWith("other agents"));
}

TEST_F(Approvals, ALandingThatQuotesAMarkedCommentCarriesTheMark) {
  call("workspace/create", R"({"frontmatter": {"_slug": "api"}})");
  const auto lands_marked = [&] { return JsonView(call("workspace/land", R"({"id": "api"})"))["_outside"].is_true(); };
  EXPECT_FALSE(lands_marked());
  call("review/add", R"({"workspace": "api", "text": "Why?"})", marked("shell"));
  EXPECT_TRUE(lands_marked());
}

TEST_F(Approvals, ALineOfWorkRestsAtTwentyHopsBehindOneCard) {
  hand_on(ann);
  EXPECT_EQ(loop(1), 20);
  EXPECT_THAT(pending("kind"), ElementsAre("chain"));
  decide("approve");
  EXPECT_EQ(loop(1), 20);
  decide("reject");
  EXPECT_EQ(listed("task", "status").back(), "cancelled");
  EXPECT_THAT(at_work(), IsEmpty());
}

TEST_F(Approvals, AHeldChainKeepsACardWhenTheAgentOnItsCardIsDeleted) {
  call("user/create",
       fmt::format(R"({{"frontmatter": {{"_slug": "next", "wake": "{}"}}}})", listed("app", "wake").at(1)));
  const auto shell = agent("shell");
  store.write_and_wait([](Transaction& tx) { tx.db.execute("UPDATE chain SET runs = 100"); });
  call("task/create", R"({"frontmatter": {"title": "a", "status": "ready", "assignee_id": "next"}})", shell);
  hand_on(shell);
  call("user/delete", R"({"id": "next"})");
  EXPECT_THAT(pending("body"),
              ElementsAre(StartsWith(
                  "@command is next in a chain of work that has reached 100 runs\nIt is working for @shell.")));
}

TEST_F(Approvals, LastWordsThatBecomeATasksReasonAreMasked) {
  hand_on(ann);
  const auto worker = at_work().at(0);
  call("task/update", fmt::format(R"({{"id": "{}", "patch": {{"status": "failed"}}}})", listed("task", "id").at(0)),
       worker);
  store.write_and_wait(
      [&](Transaction& tx) { finish_run(tx, worker.run, {RunStatus::completed, "ghp_" + random_text(36)}); });
  EXPECT_THAT(listed("task", "reason"), ElementsAre("[masked: github_token]"));
}

TEST_F(Approvals, AHeldChainKeepsACardWhenItsPersonLeaves) {
  call("member/add", R"({"login": "bob"})");
  const auto shell = exec(R"({"agent": "shell", "command": ["true"]})", bob);
  store.write_and_wait([](Transaction& tx) { tx.db.execute("UPDATE chain SET runs = 100"); });
  call("agent/send", R"({"to": "command", "text": "ready?"})", shell);
  ASSERT_THAT(pending("kind"), ElementsAre("chain"));
  call("member/remove", R"({"id": "bob"})");
  EXPECT_THAT(pending("kind"), ElementsAre("chain"));
}

TEST_F(Approvals, ATreeOfWorkRestsAtAHundredRunsBehindOneCard) {
  hand_on(ann);
  EXPECT_EQ(loop(2), 100);
  EXPECT_THAT(pending("body"), ElementsAre(HasSubstr("100 runs")));
}

TEST_F(Approvals, CancellingAChainEndsItsRunsTasksAndCardsAlone) {
  const auto shell = agent("shell");
  for (int number = 0; number < 6; ++number) hand_on(shell, number);
  post(at_work().at(0), "a");
  const auto bystander = agent("shell");
  call("run/cancel", fmt::format(R"({{"id": "{}", "chain": true}})", shell.run));
  EXPECT_THAT(listed("run", "id", R"({"q": "status = 'running'"})"), ElementsAre(bystander.run.str()));
  EXPECT_THAT(listed("task", "status"), testing::Each("cancelled"));
  EXPECT_THAT(listed("approval", "status"), Not(testing::Contains("pending")));
}

}  // namespace
}  // namespace karsa
