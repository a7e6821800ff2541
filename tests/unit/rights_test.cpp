#include <set>

#include "features/runs/turns.hpp"
#include "tests/unit/fixture.hpp"

namespace karsa {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

using Rights = ApiTest;

// Params of the right shape, so that a call gets as far as the check of its caller.
std::string well_formed(const Op& op) {
  json::object params;
  for (const auto& param : op.params) {
    if (param.required)
      params[param.name] = param.type == JsonType::object  ? json::value(json::object{})
                           : param.type == JsonType::array ? json::value(json::array{})
                                                           : "x";
  }
  return json::serialize(params);
}

TEST_F(Rights, NoOpWorksInSomeoneElsesProject) {
  call("project/create", R"({"frontmatter": {"name": "other"}})", bob, "");
  const auto shell = agent("shell");
  for (const auto& [name, op] : all_ops().all()) {
    EXPECT_THAT(outcome(name.substr(6), well_formed(op), bob),
                StartsWith(op.access == Access::root ? "forbidden: only root" : "not_found: you have no project"))
        << name;
    EXPECT_THAT(outcome(name.substr(6), well_formed(op), shell, "other"),
                testing::AnyOf(HasSubstr("you have no project"), HasSubstr("only a person")))
        << name;
    EXPECT_FALSE(op.help.empty()) << name;
    for (const auto& param : op.params) EXPECT_FALSE(param.help.empty()) << name << " " << param.name;
  }
  EXPECT_THAT(
      outcome("chat/get", fmt::format(R"({{"id": "{}"}})", id_of(call("chat/create", R"({"frontmatter": {}})"))), bob,
              "other"),
      StartsWith("not_found"));
  EXPECT_THAT(outcome("project/delete", R"({"id": "shop"})", bob, ""), StartsWith("not_found"));
}

TEST_F(Rights, TheseAreAllTheWritesOpenToAnAgent) {
  const auto shell = agent("shell");
  std::set<std::string> open;
  for (const auto& [name, op] : all_ops().all()) {
    if (op.mode != Mode::read &&
        !outcome(name.substr(6), well_formed(op), shell).starts_with("forbidden: only a person"))
      open.insert(name.substr(6));
  }
  EXPECT_THAT(open, ElementsAre("chat/create", "chat/delete", "chat/update", "message/create", "message/delete",
                                "message/update", "secret/create", "secret/delete", "secret/update", "user/create",
                                "user/delete", "user/update"));
}

TEST_F(Rights, AnAgentCannotGrowItsRightsThroughAnAgentThatItMakes) {
  call("user/update", R"({"id": "shell", "patch": {"network": {"mode": "none"}}})");
  const auto shell = agent("shell");
  const auto made = call("user/create", R"({"frontmatter": {"_slug": "aide"}})", shell);
  EXPECT_EQ(JsonView(made)["frontmatter"]["network"]["mode"].text(), "none");
  const auto other_runner = json::serialize(call("user/get", R"({"id": "command"})").at("frontmatter").at("wake"));
  for (const auto& right :
       std::vector<std::string>{R"("network": {"mode": "auto"})", R"("concurrency_limit": 64)",
                                R"("wake": )" + other_runner, R"("file_access": {"folders": [{"path": "/srv/x"}]})"}) {
    EXPECT_THAT(outcome("user/create", fmt::format(R"({{"frontmatter": {{"_slug": "x", {}}}}})", right), shell),
                StartsWith("forbidden"));
    for (const auto* whom : {"aide", "shell"}) {
      EXPECT_THAT(outcome("user/update", fmt::format(R"({{"id": "{}", "patch": {{{}}}}})", whom, right), shell),
                  StartsWith("forbidden"));
    }
  }
  EXPECT_EQ(outcome("user/update", R"({"id": "aide", "body": "Be brief."})", shell), "ok");
  EXPECT_THAT(outcome("user/delete", R"({"id": "command"})", shell), StartsWith("forbidden"));
  EXPECT_THAT(outcome("user/update", R"({"id": "ann", "patch": {"name": "x"}})", shell), StartsWith("forbidden"));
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
