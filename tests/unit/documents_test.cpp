#include "tests/unit/fixture.hpp"

namespace karsa {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Documents : public ApiTest {
 protected:
  Documents() {
    for (const auto* fields : {R"("title": "b")", R"("title": "it's")", R"("title": "a", "_slug": "first")", ""}) {
      ids.push_back(id_of(call("chat/create", fmt::format(R"({{"frontmatter": {{{}}}}})", fields))));
    }
    call("chat/update", R"({"id": "first", "body": "100% sure"})");
  }
  static std::string filter(std::string_view q) { return json::serialize(json::object{{"q", q}}); }
  std::vector<std::string> ids;
};

TEST_F(Documents, Filters) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> rows{
      {"", {"b", "it's", "a", ""}},
      {"title = 'a'", {"a"}},
      {R"(title == "it's")", {"it's"}},
      {"title='it''s'", {"it's"}},
      {"title != 'a'", {"b", "it's", ""}},
      {"not title = 'a'", {"b", "it's", ""}},
      {"title >= 'b' AND title < 'c'", {"b"}},
      {"title in ('a', 'b')", {"b", "a"}},
      {"title not in ('a', 'b')", {"it's", ""}},
      {"title like 'I%'", {"it's"}},
      {"body like '%0\\% s%'", {"a"}},
      {"title is null", {""}},
      {"_slug is not null", {"a"}},
      {"_rev > 1.5", {"a"}},
      {"title = 'b' or title = 'a' and _rev = 1", {"b"}},
      {"(title = 'b' or title = 'a') and not (_rev = 1)", {"a"}},
      {"title = 'x'') OR (''1''=''1'", {}}};
  for (const auto& [q, titles] : rows) EXPECT_EQ(listed("chat", "title", filter(q)), titles) << q;
}

TEST_F(Documents, BadFiltersNameTheirFault) {
  std::string many = "_rev = 1";
  for (int count = 0; count < 300; ++count) many += " or _rev = 1";
  const std::vector<std::pair<std::string, std::string>> rows{{"titel = 'a'", "unknown field `titel`"},
                                                              {"title = a", "straight quotes at `a`"},
                                                              {"title = ‘a’", "straight quotes"},
                                                              {"title = 'a", "closing quote"},
                                                              {"title = null", "is null"},
                                                              {"title", "expected one of"},
                                                              {"(title = 'a'", "expected ')'"},
                                                              {"title = 'a') or (1", "at `) or (1`"},
                                                              {"title = 'a'; drop table document", "at `; drop"},
                                                              {"title..x = 1", "not the name of a field"},
                                                              {std::string(100, '('), "nests deeper"},
                                                              {many, "comparisons"},
                                                              {std::string(9000, ' '), "longer than"}};
  for (const auto& [q, fault] : rows) EXPECT_THAT(outcome("chat/list", filter(q), ann), HasSubstr(fault));
}

TEST_F(Documents, TheDeepestAllowedFilterRuns) {
  std::string q = "_rev = 1";
  for (int depth = 0; depth < 16; ++depth) q = fmt::format("_rev = 1 or _rev = 2 and ({})", q);
  EXPECT_EQ(outcome("chat/list", filter(q), ann), "ok");
}

TEST_F(Documents, PagesFollowAnyOrder) {
  for (const auto& [order, expected] : std::map<std::string, std::vector<size_t>>{{"_created_at", {0, 1, 2, 3}},
                                                                                  {"-_created_at", {3, 2, 1, 0}},
                                                                                  {"title", {3, 2, 0, 1}},
                                                                                  {"title DESC", {1, 0, 2, 3}},
                                                                                  {"_rev", {0, 1, 3, 2}}}) {
    json::object params{{"order", order}, {"limit", 1}};
    for (const auto index : expected) {
      EXPECT_THAT(listed("chat", "id", json::serialize(params)), ElementsAre(ids[index])) << order;
      params["after"] = ids[index];
    }
    EXPECT_THAT(listed("chat", "id", json::serialize(params)), ElementsAre());
  }
}

TEST_F(Documents, StampsAndMergePatches) {
  const auto before = call("chat/get", R"({"id": "first"})");
  now += std::chrono::milliseconds(1500);
  const auto after =
      call("chat/update", fmt::format(R"({{"id": "{}", "patch": {{"title": null}}}})", ids[2].substr(0, 12)));
  const auto fields = JsonView(after)["frontmatter"];
  EXPECT_FALSE(fields["title"]);
  EXPECT_EQ(fields["_rev"].integer(), 3);
  EXPECT_EQ(fields["_created_by"].text(), ann.user.str());
  EXPECT_EQ(from_timestamp(fields["_updated_at"].text()), now);
  EXPECT_EQ(fields["_created_at"].text(), JsonView(before)["frontmatter"]["_created_at"].text());
  EXPECT_EQ(JsonView(after)["body"].text(), "100% sure");
}

TEST_F(Documents, Refusals) {
  const std::vector<std::array<std::string, 3>> rows{
      {"chat/create", R"({"frontmatter": {"titel": "x"}})", "invalid: unknown field `titel`"},
      {"chat/create", R"({"frontmatter": {}, "value": "x"})", "invalid: unknown param `value`"},
      {"chat/create", R"({})", "invalid: the param `frontmatter` is missing"},
      {"chat/create", R"({"frontmatter": {"title": 1}})", "invalid: `title` must be of type string"},
      {"chat/create", R"({"frontmatter": {"_created_by": "x"}})", "is set by Karsa"},
      {"chat/create", R"({"frontmatter": {"_slug": "First"}})", "conflict: another chat is called 'first'"},
      {"chat/create", R"({"frontmatter": {"_slug": "../x"}})", "cannot be a handle"},
      {"chat/get", R"({"id": "chat_"})", "conflict: 'chat_' fits both"},
      {"chat/get", R"({"id": ""})", "not_found"},
      {"message/get", R"({"id": "first"})", "not_found"},
      {"chat/list", R"({"limit": 1001})", "1 to 1000"},
      {"chat/list", R"({"order": "title; drop"})", "`order` is one field"},
      {"user/update", R"({"id": "shell", "patch": {"network": {"mod": "none"}}})", "unknown field `network.mod`"},
      {"user/update", R"({"id": "shell", "patch": {"network": {"mode": "open"}}})", "one of: auto, ask, none"},
      {"user/update", R"({"id": "shell", "patch": {"network": {"allow": ["https://a.b"]}}})", "is not a host"},
      {"user/update", R"({"id": "shell", "patch": {"wake": "fn_x"}})", "must be the runner of an app"},
      {"user/create", R"({"frontmatter": {"_slug": "ann"}})", "@ann exists already"},
      {"app/configure", R"({"id": "shell", "config": {"model": "x"}})", "unknown setting `model`"},
      {"message/create", R"({"frontmatter": {"chat_id": "first", "kind": "notice"}, "body": "x"})",
       "a post cannot be of kind"}};
  for (const auto& [op, params, fault] : rows) EXPECT_THAT(outcome(op, params, ann), HasSubstr(fault)) << op << params;
}

}  // namespace
}  // namespace karsa
