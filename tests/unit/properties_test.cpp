// Rules that hold for every input, tried on inputs from a seeded generator.
#include <random>

#include "base/known_secrets.hpp"
#include "base/network_policy.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "tests/unit/fixture.hpp"

namespace karsa {
namespace {

class Properties : public ApiTest {
 protected:
  size_t below(size_t end) { return random_() % end; }
  std::string one_of(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }
  std::string made_of(const std::vector<std::string>& pieces, size_t most) {
    std::string text;
    for (auto count = below(most + 1); count > 0; --count) text += one_of(pieces);
    return text;
  }

  // Documents whose `a` and `b` are 0 to 3, or absent.
  std::vector<json::value> make_rows(size_t count) {
    call("collection/create", R"({"frontmatter": {"slug": "row", "name": "Row"}})");
    std::vector<json::value> rows;
    while (rows.size() < count) {
      json::object fields;
      for (const auto* name : {"a", "b"}) {
        if (below(5) > 0) fields[name] = static_cast<int64_t>(below(4));
      }
      rows.push_back(call("row/create", json::serialize(json::object{{"frontmatter", fields}})));
    }
    return rows;
  }

  // A `q`, and what it means.
  struct Filter {
    std::string q;
    std::function<bool(JsonView fields)> holds;
  };

  Filter any_test() {
    const auto name = one_of({"a", "b"});
    const auto value = static_cast<int64_t>(below(4));
    const auto sign = one_of({"=", "!=", "<", ">=", "in", "not in", "is null"});
    const auto operand = sign == "is null"      ? ""
                         : sign.ends_with("in") ? fmt::format("({}, 3)", value)
                                                : std::to_string(value);
    return {fmt::format("{} {} {}", name, sign, operand), [=](JsonView fields) {
              if (!fields[name]) return is_one_of(sign, {"!=", "not in", "is null"});
              const auto has = fields[name].integer();
              const std::map<std::string, bool> by_sign{{"=", has == value},
                                                        {"!=", has != value},
                                                        {"<", has < value},
                                                        {">=", has >= value},
                                                        {"in", has == value || has == 3},
                                                        {"not in", has != value && has != 3},
                                                        {"is null", false}};
              return by_sign.at(sign);
            }};
  }

  Filter any_filter(int depth) {
    if (depth == 0 || below(4) == 0) return any_test();
    const auto one = any_filter(depth - 1);
    if (below(3) == 0) return {fmt::format("not ({})", one.q), std::not_fn(one.holds)};
    const auto two = any_filter(depth - 1);
    const auto three = any_filter(depth - 1);
    return {fmt::format("({}) or ({}) and ({})", one.q, two.q, three.q),
            [=](JsonView fields) { return one.holds(fields) || (two.holds(fields) && three.holds(fields)); }};
  }

  NetworkPolicy any_policy() {
    NetworkPolicy policy{.mode = static_cast<NetworkMode>(below(3))};
    for (auto* rules : {&policy.allow, &policy.familiar}) {
      for (auto count = below(3); count > 0; --count)
        rules->push_back(parse_allowed_host(
            one_of({"a.test", "a.test:443", "*.a.test", "x.a.test", "*.x.a.test:80", "localhost:80"})));
    }
    return policy;
  }

 private:
  std::mt19937 random_{7};
};

TEST_F(Properties, AFilterListsTheDocumentsThatItMeans) {
  const auto rows = make_rows(40);
  for (int round = 0; round < 300; ++round) {
    const auto filter = any_filter(3);
    std::vector<std::string> meant;
    for (const JsonView row : rows) {
      if (filter.holds(row["frontmatter"])) meant.push_back(row["id"].string());
    }
    ASSERT_EQ(listed("row", "id", json::serialize(json::object{{"q", filter.q}})), meant) << filter.q;
  }
}

TEST_F(Properties, PagesAddUpToTheListInAnyOrder) {
  make_rows(40);
  for (int round = 0; round < 60; ++round) {
    json::object params{{"order", one_of({"a", "-a", "b desc", "_created_at", "-id"})}, {"q", any_filter(1).q}};
    const auto whole = listed("row", "id", json::serialize(params));
    params["limit"] = 1 + below(9);
    std::vector<std::string> paged;
    for (auto page = listed("row", "id", json::serialize(params)); !page.empty() && paged.size() <= whole.size();
         page = listed("row", "id", json::serialize(params))) {
      paged.insert(paged.end(), page.begin(), page.end());
      params["after"] = page.back();
    }
    ASSERT_EQ(paged, whole) << params;
  }
}

TEST_F(Properties, HandedWorkReachesNothingThatOneOfItsAgentsCannot) {
  for (int round = 0; round < 3000; ++round) {
    const auto one = any_policy();
    const auto other = any_policy();
    auto both = one;
    both.narrow_to(other);
    const auto host = parse_destination(one_of({"a.test", "x.a.test", "y.x.a.test", "localhost", "b.test"}) +
                                        one_of({":80", ":443"}));
    for (const auto kind : {AddressKind::loopback, AddressKind::internal, AddressKind::public_host})
      ASSERT_TRUE(!both.may_dial(host, kind) || (one.may_dial(host, kind) && other.may_dial(host, kind))) << round;
  }
}

TEST_F(Properties, AStreamIsMaskedAsTheWholeTextIs) {
  const SecretId id("secret_of_properties");
  remember_secret(id, "abc abcabd9");
  remember_secret(id, "abcabcabd9");
  for (int round = 0; round < 3000; ++round) {
    const auto text = made_of({"abc", "ab", "abd9", "abcabcabd9", " ", "界"}, 10);
    StreamMask mask({id});
    std::string streamed;
    for (size_t at = 0, piece = 0; at < text.size(); at += piece) {
      piece = 1 + below(7);
      streamed += mask.feed(text.substr(at, piece));
    }
    streamed += mask.finish();
    ASSERT_EQ(streamed, masked(text, {id}));
    ASSERT_FALSE(streamed.contains("abcabcabd9")) << text;
  }
  forget_secret(id);
}

TEST_F(Properties, WhatAStreamHoldsBackSaysNothingOfAValue) {
  const SecretId id("secret_of_properties");
  remember_secret(id, "abcabcabd9");
  for (int round = 0; round < 3000; ++round) {
    const auto text = made_of({"a", "b", "c", " "}, 14);
    ASSERT_EQ(StreamMask({id}).feed(text).size(), StreamMask({id}).feed(replace_all(text, "a", "x")).size()) << text;
  }
  forget_secret(id);
}

TEST_F(Properties, AnyBytesBecomeTextThatCannotDriveATerminal) {
  for (int round = 0; round < 5000; ++round) {
    const auto text = to_utf8(
        made_of({"a", "\x1b[", "\r", "\xc2", "\x9b", "\xe2\x80", "\xae", "\xf0\x9f", "\x7f", "é", "界", "\n"}, 12));
    const auto shown = printable(text);
    for (const auto* control :
         {"\x1b", "\r", "\x7f", "\xc2\x9b", "\xe2\x80\xae"})  // NOLINT(misc-misleading-bidirectional)
      ASSERT_FALSE(shown.contains(control)) << testing::PrintToString(text);
    const auto limit = 1 + below(12);
    ASSERT_LE(width_of(one_line(text, limit)), limit) << testing::PrintToString(text);
    for (const auto cut : {first_bytes(text, limit), last_bytes(text, limit)}) ASSERT_EQ(to_utf8(cut), cut);
  }
}

}  // namespace
}  // namespace karsa
