#include "store/filter.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxFilterBytes = 8192;
constexpr size_t kMaxPatternBytes = 128;
constexpr int kMaxNesting = 16;
constexpr int kMaxComparisons = 200;

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }
bool is_path_letter(char letter) { return is_word_letter(letter) || letter == '.'; }

// any     = all {"or" all}
// all     = term {"and" term}
// term    = "not" term | "(" any ")" | field test
// test    = operator value | ["not"] "in" "(" value {"," value} ")" | ["not"] "like" value | "is" ["not"] "null"
class Parser {
 public:
  Parser(std::string_view text, const FieldSql& sql_of) : rest_(text), sql_of_(sql_of) {}

  Condition parse() {
    auto sql = any(0);
    if (!trim(rest_).empty()) expected("'and', 'or' or the end");
    return {std::move(sql), std::move(arguments_)};
  }

 private:
  std::string any(int depth) {
    auto sql = all(depth);
    while (take("or")) sql += " OR " + all(depth);
    return sql;
  }

  std::string all(int depth) {
    auto sql = term(depth);
    while (take("and")) sql += " AND " + term(depth);
    return sql;
  }

  std::string term(int depth) {
    if (depth > kMaxNesting) fail(Reason::too_large, "q nests deeper than {} levels; use fewer brackets", kMaxNesting);
    if (take("not")) return negated(term(depth + 1));
    if (take("(")) {
      const auto inner = any(depth + 1);
      require(")");
      return "(" + inner + ")";
    }
    if (++comparisons_ > kMaxComparisons)
      fail(Reason::too_large, "q has more than {} comparisons; split it into several lists", kMaxComparisons);
    const auto path = take_while(is_path_letter);
    if (path.empty()) expected("a field");
    return test(sql_of_(path));
  }

  // Unlike in SQL, a test of an absent field is false, so that its negation is true.
  static std::string negated(const std::string& sql) { return "(" + sql + ") IS NOT 1"; }

  std::string test(const std::string& field) {
    if (take("is")) {
      const bool negative = take("not");
      require("null");
      return field + (negative ? " IS NOT NULL" : " IS NULL");
    }
    if (take("not")) return negated(membership(field));
    if (take("!=") || take("<>")) return field + " IS NOT " + value();
    if (take("==")) return field + " = " + value();
    for (const auto* comparison : {"<=", ">=", "=", "<", ">"}) {
      if (take(comparison)) return fmt::format("{} {} {}", field, comparison, value());
    }
    return membership(field);
  }

  std::string membership(const std::string& field) {
    if (take("like")) {
      auto sql = field + " LIKE " + value() + " ESCAPE '\\'";
      // One match costs the pattern's length times the text's, and cannot be interrupted.
      if (JsonView(arguments_.back()).text().size() > kMaxPatternBytes)
        fail(Reason::too_large, "q: a `like` pattern has at most {} bytes", kMaxPatternBytes);
      return sql;
    }
    if (!take("in")) expected("one of = != < <= > >= in like is");
    require("(");
    auto values = value();
    while (take(",")) values += ", " + value();
    require(")");
    return field + " IN (" + values + ")";
  }

  std::string value() {
    arguments_.push_back(literal());
    return "?";
  }

  json::value literal() {
    if (take("true")) return 1;
    if (take("false")) return 0;
    if (take("null")) fail(Reason::invalid, "q: write `is null` or `is not null` to test for an absent field");
    if (rest_.starts_with('\'') || rest_.starts_with('"')) return json::string(quoted());
    const auto before = rest_;
    const auto word = take_while([](char letter) { return is_path_letter(letter) || letter == '-' || letter == '+'; });
    if (auto number = parse_json_or_null(word); number.is_number()) return number;
    rest_ = before;
    expected("a number, true, false or text in straight quotes");
  }

  // A quote inside the text is doubled.
  std::string quoted() {
    const char quote = rest_.front();
    std::string text;
    for (;;) {
      const auto end = rest_.find(quote, 1);
      if (end == std::string_view::npos) expected("a closing quote");
      text += rest_.substr(1, end - 1);
      rest_.remove_prefix(end + 1);
      if (!rest_.starts_with(quote)) return text;
      text += quote;
    }
  }

  std::string_view take_while(bool (*belongs)(char)) {
    rest_ = trim(rest_);
    const auto taken = rest_.substr(0, std::ranges::find_if_not(rest_, belongs) - rest_.begin());
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool take(std::string_view token) {
    rest_ = trim(rest_);
    if (to_lower(rest_.substr(0, token.size())) != token) return false;
    if (is_word_letter(token.back()) && rest_.size() > token.size() && is_path_letter(rest_[token.size()]))
      return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void require(std::string_view token) {
    if (!take(token)) expected(fmt::format("'{}'", token));
  }

  [[noreturn]] void expected(std::string_view what) const {
    const auto place = trim(rest_).empty() ? "the end" : fmt::format("`{}`", excerpt(rest_, 30));
    fail(Reason::invalid, "q: expected {} at {}", what, place);
  }

  std::string_view rest_;
  const FieldSql& sql_of_;
  json::array arguments_;
  int comparisons_ = 0;
};

}  // namespace

Condition& Condition::also(const Condition& other) {
  sql = fmt::format("({}) AND ({})", sql, other.sql);
  arguments.insert(arguments.end(), other.arguments.begin(), other.arguments.end());
  return *this;
}

std::string field_sql(std::string_view path) {
  if (path == "id" || path == "body") return std::string(path);
  if (path == "_slug") return "slug";
  // The path is spliced in, because only the literal expression matches an index.
  if (!std::ranges::all_of(path, is_path_letter) || std::ranges::contains(split(path, '.'), "")) {
    fail(Reason::invalid, "'{}' is not the name of a field", excerpt(path, 60));
  }
  return fmt::format("frontmatter ->> '$.{}'", path);
}

Condition field_is(std::string_view path, std::string_view value) {
  return {field_sql(path) + " = ?", {json::value(value)}};
}

Condition compile_filter(std::string_view q, const FieldSql& sql_of) {
  if (q.size() > kMaxFilterBytes)
    fail(Reason::too_large, "q is longer than {} bytes; split it into several lists", kMaxFilterBytes);
  return trim(q).empty() ? Condition{} : Parser(q, sql_of).parse();
}

}  // namespace karsa
