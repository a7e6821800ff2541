#include "worker/project_sql.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <thread>

#include "base/text.hpp"

namespace karsa {
namespace {

class ProjectSqlTest : public testing::Test {
 public:
  ~ProjectSqlTest() override { fs::remove_all(folder_); }

 protected:
  static fs::path new_folder() {
    std::string pattern = fs::temp_directory_path() / "karsa-sql-XXXXXX";
    return ::mkdtemp(pattern.data());
  }

  json::value send(std::string_view sql, bool write, bool outside, std::string_view params = "null") {
    return db_.answer({{"sql", sql}, {"params", json::parse(params)}, {"write", write}, {"outside", outside}});
  }
  json::value query(std::string_view sql, std::string_view params = "null") { return send(sql, false, false, params); }
  json::value exec(std::string_view sql, std::string_view params = "null") { return send(sql, true, false, params); }
  void given(std::string_view sql) { ASSERT_EQ(error(exec(sql)), "") << sql; }
  void given_outside(std::string_view sql) { ASSERT_EQ(error(send(sql, true, true)), "") << sql; }
  bool is_marked(const std::string& table) { return query("SELECT * FROM " + table).at("outside").as_bool(); }

  static std::string error(const json::value& reply) {
    const auto found = JsonView(reply)["error"];
    return found ? found["reason"].string() + ": " + found["message"].string() : "";
  }
  static std::string rows(const json::value& reply) {
    return error(reply) + json::serialize(JsonView(reply)["rows"].value());
  }
  static testing::AssertionResult refused(const json::value& reply, std::string_view reason,
                                          std::string_view part = "") {
    if (error(reply).starts_with(reason) && error(reply).contains(part)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << json::serialize(reply).substr(0, 300);
  }

  fs::path folder_ = new_folder();
  ProjectSql db_{folder_};
};

TEST_F(ProjectSqlTest, AScriptIsAllOrNothing) {
  EXPECT_EQ(json::serialize(exec("\xEF\xBB\xBF-- hi\r\nBEGIN;\r\nCREATE TABLE t(a UNIQUE);;INSERT INTO t VALUES (1);"
                                 "INSERT INTO t VALUES (2) RETURNING a; CREATE TABLE u(a); COMMIT;; /* end */")),
            R"({"rows":[{"a":2}],"changes":2,"last_insert_rowid":2,"outside":false})");
  EXPECT_TRUE(refused(exec("BEGIN; INSERT INTO t VALUES (3); COMMIT; INSERT INTO t VALUES (1)"), "conflict", "t.a"));
  EXPECT_TRUE(refused(exec("BEGIN; INSERT INTO t VALUES (3)"), "invalid", "no COMMIT"));
  EXPECT_TRUE(refused(exec("INSERT INTO t VALUES (3); ROLLBACK"), "invalid", "ROLLBACK"));
  EXPECT_TRUE(refused(exec("INSERT INTO t VALUES (?); SELECT 1", "[3]"), "invalid", "one statement"));
  EXPECT_TRUE(refused(exec(" ; -- nothing"), "invalid", "no statement"));
  EXPECT_EQ(rows(query("SELECT count(*) n, last_insert_rowid() id FROM t; -- all")), R"([{"n":2,"id":0}])");
}

TEST_F(ProjectSqlTest, LoadsADumpWithForeignKeysOn) {
  given(
      "PRAGMA foreign_keys=OFF; BEGIN TRANSACTION; CREATE TABLE t(id INTEGER PRIMARY KEY AUTOINCREMENT, up REFERENCES "
      "t);"
      "INSERT INTO t VALUES(1,2); INSERT INTO t VALUES(2,NULL); DELETE FROM sqlite_sequence;"
      "INSERT INTO sqlite_sequence VALUES('t',2); COMMIT;");
  EXPECT_TRUE(refused(exec("INSERT INTO t VALUES (3, 9)"), "conflict", "FOREIGN KEY"));
  EXPECT_TRUE(refused(exec("PRAGMA foreign_keys=OFF; INSERT INTO t VALUES (3, 9)"), "conflict", "FOREIGN KEY"));
  EXPECT_TRUE(refused(exec("PRAGMA foreign_keys=OFF; DROP TABLE t"), "forbidden", "foreign keys stay on"));
}

TEST_F(ProjectSqlTest, AQueryCannotWrite) {
  given("CREATE TABLE t(a); CREATE VIRTUAL TABLE r USING rtree(id, x, y)");
  for (const auto* sql : {"INSERT INTO t VALUES (1) RETURNING a", "WITH c AS (SELECT 1) DELETE FROM t", "DROP TABLE t",
                          "SELECT 1; DELETE FROM t", "SELECT 1; SELECT 2", "ANALYZE"})
    EXPECT_TRUE(refused(query(sql), "", "karsa/sqldb/exec")) << sql;
  for (const auto* sql : {"PRAGMA table_info(t)", "SELECT * FROM pragma_table_info('t')", "SELECT * FROM r",
                          "SELECT * FROM json_each('[1]')", "EXPLAIN QUERY PLAN SELECT * FROM t"})
    EXPECT_EQ(error(query(sql)), "") << sql;
}

TEST_F(ProjectSqlTest, BindsParams) {
  EXPECT_EQ(rows(query("SELECT ? a, ? b, ? c, ? d", R"([true, {"x":[1]}, null, ""])")),
            R"([{"a":1,"b":"{\"x\":[1]}","c":null,"d":""}])");
  EXPECT_EQ(rows(query("SELECT :a a, @b b, $a c", R"({"a":1, "@b":2})")), R"([{"a":1,"b":2,"c":1}])");
  EXPECT_TRUE(refused(query("SELECT ?, ?", "[1]"), "invalid", "takes 2 parameters, but params has 1"));
  EXPECT_TRUE(refused(query("SELECT :a"), "invalid", ":a"));
  EXPECT_TRUE(refused(query("SELECT :a", R"({"b":1})"), "invalid", ":a"));
  EXPECT_TRUE(refused(query("SELECT :a", R"({"a":1,"b":1})"), "invalid", "'b'"));
}

TEST_F(ProjectSqlTest, EveryValueBecomesJson) {
  EXPECT_EQ(rows(query("SELECT x'00ff' a, x'' b, CAST(x'41ff0042' AS TEXT) c, -1e999 d, 1e999 - 1e999 e")),
            R"([{"a":{"base64":"AP8="},"b":{"base64":""},"c":"A�\u0000B","d":"-Infinity","e":null}])");
  EXPECT_EQ(rows(query("SELECT 1 a, 2 a, 3 [a:1]")), R"([{"a":1,"a:2":2,"a:1":3}])");
}

TEST_F(ProjectSqlTest, RefusesWhatReachesBeyondTheTables) {
  given("CREATE TABLE t(a)");
  for (const auto& sql : std::vector<std::string>{
           "ATTACH ':memory:' AS x", "VACUUM", "VACUUM INTO '" + (folder_ / "copy").string() + "'",
           "SELECT load_extension('x')", "PRAGMA writable_schema=ON", "PRAGMA journal_mode=DELETE",
           "PRAGMA max_page_count=9999999", "CREATE TEMP TABLE x(a)", "CREATE TABLE temp.x(a)",
           "CREATE VIEW temp.x AS SELECT 1", "CREATE VIRTUAL TABLE temp.x USING fts5(a)",
           "CREATE TEMP TRIGGER x AFTER INSERT ON t BEGIN SELECT 1; END", "DELETE FROM _karsa_outside",
           "INSERT INTO _KARSA_OUTSIDE VALUES ('x')", "DROP TABLE _karsa_outside",
           "ALTER TABLE _karsa_outside RENAME TO x", "CREATE INDEX x ON _karsa_outside(name)",
           "CREATE TRIGGER x BEFORE INSERT ON _karsa_outside BEGIN SELECT RAISE(IGNORE); END",
           "CREATE TRIGGER x AFTER INSERT ON t BEGIN DELETE FROM _karsa_outside; END; INSERT INTO t VALUES (1)"})
    EXPECT_TRUE(refused(exec(sql), "forbidden")) << sql;
  EXPECT_TRUE(refused(exec("UPDATE sqlite_master SET sql = ''"), "invalid"));
}

TEST_F(ProjectSqlTest, StopsAtEachLimit) {
  const std::string count = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) ";
  EXPECT_EQ(error(query(count + "SELECT n FROM c LIMIT 10000")), "");
  EXPECT_TRUE(refused(query(count + "SELECT n FROM c"), "too_large", "10000 rows"));
  EXPECT_TRUE(refused(query(count + "SELECT zeroblob(1000000) FROM c"), "too_large", "8 MiB"));
  EXPECT_TRUE(refused(query("SELECT 1" + std::string(kSqlMebibyte, ' ')), "too_large", "1 MiB"));
  ProjectSql hasty(folder_, {.time = std::chrono::milliseconds(50)});
  EXPECT_TRUE(refused(hasty.answer({{"sql", count + "SELECT max(n) FROM c"}}), "too_large", "0.05 s"));
  ProjectSql small(folder_, {.database_mib = 1});
  EXPECT_TRUE(refused(small.answer({{"sql", "CREATE TABLE t AS SELECT zeroblob(2000000)"}, {"write", true}}),
                      "too_large", "would pass 1 MiB"));
}

TEST_F(ProjectSqlTest, TheMarkReachesReaders) {
  given("CREATE TABLE Inbox(a); CREATE TABLE clean(a); CREATE VIEW v AS SELECT a FROM inbox");
  given_outside("CREATE TABLE IF NOT EXISTS clean(a); INSERT INTO INBOX VALUES ('x')");
  for (const auto* sql : {"SELECT count(*) FROM inbox", "SELECT * FROM v", "SELECT json_extract('1', a) FROM inbox",
                          "SELECT 1 FROM clean JOIN inbox USING (a)"})
    EXPECT_EQ(query(sql).at("outside"), true) << sql;
  EXPECT_EQ(rows(query("; -- a\n; /* b */ ; SELECT * FROM clean")), "[]");
  EXPECT_FALSE(is_marked("clean"));
  EXPECT_FALSE(is_marked("sqlite_master"));
}

TEST_F(ProjectSqlTest, TheMarkFollowsCopies) {
  given_outside("CREATE TABLE inbox(a); INSERT INTO inbox VALUES ('x'); CREATE VIEW said AS SELECT 'x'");
  given(
      "CREATE TABLE whole(a); CREATE TABLE logged(a); CREATE TABLE upserted(a UNIQUE); CREATE VIEW v AS SELECT 1 a;"
      "CREATE TRIGGER log INSTEAD OF INSERT ON v BEGIN INSERT INTO logged VALUES (new.a); END;"
      "CREATE VIRTUAL TABLE words USING fts5(a); CREATE VIRTUAL TABLE lens USING fts5(a, content=inbox)");
  for (const auto* table : {"whole", "logged", "upserted", "words", "json_each('1')"})
    EXPECT_FALSE(is_marked(table)) << table;
  given("INSERT INTO whole SELECT * FROM inbox");
  given("CREATE TABLE made AS SELECT * FROM inbox");
  given_outside("INSERT INTO v VALUES ('x')");
  given_outside("INSERT INTO upserted VALUES (1) ON CONFLICT DO UPDATE SET a = 2");
  given_outside("INSERT INTO words VALUES ('x')");
  for (const auto* table : {"whole", "made", "logged", "upserted", "words", "words_content", "words_data", "lens",
                            "said", "sqlite_master", "sqlite_schema", "pragma_table_info('inbox')"})
    EXPECT_TRUE(is_marked(table)) << table;
}

TEST_F(ProjectSqlTest, TheMarkSurvivesARenameAndEndsWithADrop) {
  given_outside("CREATE TABLE a(x); ALTER TABLE a RENAME TO b");
  given("ALTER TABLE b RENAME TO C; CREATE TABLE b(x); ALTER TABLE b ADD y CHECK (y > 0); CREATE INDEX i ON b(x)");
  EXPECT_TRUE(is_marked("c"));
  EXPECT_FALSE(is_marked("b"));
  EXPECT_TRUE(refused(exec("DROP TABLE c; nonsense"), "invalid"));
  EXPECT_TRUE(is_marked("c"));
  given("DROP TABLE c; CREATE TABLE c(x)");
  EXPECT_FALSE(is_marked("c"));
}

TEST_F(ProjectSqlTest, SeveralServeOneFile) {
  const auto add_rows = [&] {
    ProjectSql db(folder_);
    for (int i = 0; i < 10; ++i)
      EXPECT_EQ(
          error(db.answer({{"sql", "CREATE TABLE IF NOT EXISTS t(a); INSERT INTO t VALUES (1)"}, {"write", true}})),
          "");
  };
  {
    const std::jthread one(add_rows), two(add_rows), three(add_rows);
  }
  EXPECT_EQ(rows(query("SELECT count(*) n FROM t")), R"([{"n":30}])");
}

TEST_F(ProjectSqlTest, ASnapshotIsOneWholeFile) {
  given("CREATE TABLE t(a)");
  for (int round = 1; round <= 2; ++round) {
    given("INSERT INTO t VALUES (1)");
    EXPECT_EQ(db_.answer(json::object{{"snapshot", true}}), json::object{});
    EXPECT_EQ(SqlConnection(folder_ / "snapshot.db", {}).integer("SELECT count(*) FROM t"), round);
  }
}

}  // namespace
}  // namespace karsa
