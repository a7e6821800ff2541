#include "features/automation/matching.hpp"
#include "store/migrations.hpp"
#include "tests/unit/fixture.hpp"

namespace karsa {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Store, AFailedWriteLeavesTheRestOfItsGroupAlone) {
  const TemporaryFolder folder;
  Store store(folder / "db", system_time);
  std::vector<std::string> published;
  store.on_commit([&](const std::vector<Event>& events) {
    for (const auto& event : events) published.push_back(event.type);
  });
  std::promise<void> queued;
  std::vector<bool> failed;
  store.write([&](Transaction&) { queued.get_future().wait(); }, [](auto) {});
  for (const std::string type : {"first", "refused", "last"}) {
    const auto work = [type](Transaction& tx) {
      tx.emit(ProjectId("p"), type, nullptr);
      if (type == "refused") fail(Reason::invalid, "no");
    };
    store.write(work, [&](const std::exception_ptr& failure) { failed.push_back(failure != nullptr); });
  }
  queued.set_value();
  store.write_and_wait([](Transaction&) {});
  EXPECT_THAT(failed, ElementsAre(false, true, false));
  EXPECT_THAT(published, ElementsAre("first", "last"));
  store.read_here(
      [](Transaction& tx) { EXPECT_THAT(tx.db.strings("SELECT type FROM event"), ElementsAre("first", "last")); });
}

TEST(Store, AFullDiskIsAnErrorAndLosesNothing) {
  const TemporaryFolder folder;
  Store store(folder / "db", system_time);
  const auto add = [&](size_t bytes) {
    store.write_and_wait([&](Transaction& tx) { tx.emit({}, std::string(bytes, 'x'), nullptr); });
  };
  add(1);
  store.write_and_wait([](Transaction& tx) { tx.db.integer("PRAGMA max_page_count = 100"); });
  EXPECT_THAT(error_of([&] { add(1'000'000); }), HasSubstr("is full"));
  add(2);
  store.read_here(
      [](Transaction& tx) { EXPECT_THAT(tx.db.strings("SELECT type FROM event"), ElementsAre("x", "xx")); });
}

TEST(Store, CommitsAreSyncedAndReadersCannotWrite) {
  const TemporaryFolder folder;
  Store store(folder / "db", system_time);
  store.write_and_wait([](Transaction& tx) { EXPECT_EQ(tx.db.integer("PRAGMA synchronous"), 2); });
  EXPECT_THAT(error_of([&] { store.read_here([](Transaction& tx) { tx.emit({}, "x", nullptr); }); }),
              HasSubstr("readonly"));
}

TEST(Migrations, AppendAfterABackupAndAllOrNothing) {
  const TemporaryFolder folder;
  const auto file = folder / "db";
  Database database(file, Database::Mode::writer);
  const std::array steps{"CREATE TABLE a (x); INSERT INTO a VALUES (7)", "CREATE TABLE b (x)", "NOT SQL"};
  migrate(database, file, std::span(steps).first(1));
  EXPECT_THAT(error_of([&] { migrate(database, file, steps); }), HasSubstr("syntax"));
  EXPECT_THAT(database.strings("SELECT name FROM sqlite_schema"), ElementsAre("a"));
  migrate(database, file, std::span(steps).first(2));
  EXPECT_EQ(database.integer("PRAGMA user_version"), 2);
  EXPECT_EQ(Database(folder / "db.format-1", Database::Mode::reader).integer("SELECT x FROM a"), 7);
  EXPECT_THAT(error_of([&] { migrate(database, file, std::span(steps).first(1)); }), HasSubstr("newer Karsa"));
}

TEST(Migrations, FormatOneOpensWithItsWorkAndHistory) {
  const TemporaryFolder folder;
  {
    Database old(folder / "db", Database::Mode::writer);
    migrate(old, folder / "db", migrations().first(1));
    old.run_script(R"(
      INSERT INTO document (id, project, collection, frontmatter, body) VALUES
        ('msg_1', 'proj_1', 'message', '{"_rev": 1}', 'hello'),
        ('sub_1', 'proj_1', 'subscriber', '{"user": "user_1", "notify": "chat", "run_mode": "running",
          "matches": [{"type": "karsa/message/created", "attrs": {"to": "@a"}}]}', '');
      INSERT INTO event (project, type, payload, created_at) VALUES ('proj_1', 'karsa/message/created',
        '{"id": "msg_1", "frontmatter": {"_rev": 1, "to": ["user_1"]}, "body": ""}', 1);
      INSERT INTO conversation (agent, chat, session) VALUES ('user_1', 'chat_1', 'kept'))");
  }
  Store(folder / "db", system_time).read_here([](Transaction& tx) {
    const auto event = events_after(tx.db, ProjectId("proj_1"), Cursor{}).at(0);
    EXPECT_EQ(JsonView(event.payload)["body"].text(), "hello");
    EXPECT_EQ(SubscriberIndex(tx.db).subscribers_to(event).size(), 1);
    EXPECT_THAT(tx.db.strings("SELECT session FROM conversation WHERE thread = 'chat_1'"), ElementsAre("kept"));
  });
}

}  // namespace
}  // namespace karsa
