// The snapshots' limits, with limits small enough to reach. tests/system/test_undo.py has the rest.
#include <fstream>

#include "tests/unit/fixture.hpp"
#include "worker/snapshots/server.hpp"

namespace karsa::snapshots {
namespace {

using testing::HasSubstr;

class SnapshotsTest : public testing::Test {
 protected:
  void start(const Limits& limits = {}) {
    fs::create_directory(folder / "work");
    keeper = std::make_unique<Keeper>(folder / "work", folder / "", limits);
  }

  json::value ask(std::string_view deed, std::string_view run) {
    return keeper->answer(
        json::value{{"do", deed}, {"run", run}, {"running", json::array(1, json::value(run))}, {"write", true}});
  }

  json::value run(std::string_view id, const std::function<void()>& work) {
    ask("open", id);
    work();
    return ask("close", id);
  }

  void write(const std::string& name, const std::string& text) { std::ofstream(folder / "work" / name) << text; }
  std::string read(const std::string& name) { return read_file(folder / "work" / name); }

  TemporaryFolder folder;
  std::unique_ptr<Keeper> keeper;
};

TEST_F(SnapshotsTest, SeesARewriteThatKeepsSizeAndTime) {
  start();
  write("file", "0");
  const auto time = fs::last_write_time(folder / "work/file");
  for (int number = 1; number < 10; ++number) {
    const auto reply = run(std::to_string(number), [&] {
      write("file", std::to_string(number));
      fs::last_write_time(folder / "work/file", time);
    });
    EXPECT_EQ(JsonView(reply)["counts"]["changed"].integer(), 1);
  }
}

TEST_F(SnapshotsTest, DropsTheOldestRunsToStayWithinItsSize) {
  start({.archive_bytes = 2 << 20});
  std::vector<std::string> texts;
  for (int number = 0; number < 60; ++number)
    run(std::to_string(number), [&] { write("file", texts.emplace_back(std::string(100'000, 'x') + new_id("text"))); });
  EXPECT_THAT(error_of([&] { ask("diff", "0"); }), HasSubstr("has no snapshot"));
  ask("undo", "59");
  EXPECT_EQ(read("file"), texts.at(58));
  keeper = nullptr;
  EXPECT_LT(fs::file_size(folder / "snapshots.db"), 2U << 20U);
}

TEST_F(SnapshotsTest, SaysWhatItHadNoRoomFor) {
  start({.archive_bytes = 2 << 20});
  write("large", std::string(3 << 20, 'x'));
  write("small", "kept");
  run("one", [&] { fs::remove(folder / "work/small"); });
  EXPECT_THAT(json::serialize(ask("diff", "one").at("skipped")), HasSubstr("no room"));
  ask("undo", "one");
  EXPECT_EQ(read("small"), "kept");
}

TEST_F(SnapshotsTest, RefusesAFolderWithTooManyFiles) {
  start({.entries = 10});
  for (int number = 0; number < 11; ++number) write(std::to_string(number), "");
  EXPECT_THAT(error_of([&] { ask("open", "one"); }), HasSubstr("over 10 files"));
}

TEST_F(SnapshotsTest, DoesNotRemoveFilesThatItFirstSawDuringTheRun) {
  start();
  fs::create_directories(folder / "work/cache/inner");
  write("cache/CACHEDIR.TAG", "");
  write("cache/inner/old", "old");
  run("one", [&] { fs::remove(folder / "work/cache/CACHEDIR.TAG"); });
  ask("undo", "one");
  EXPECT_EQ(read("cache/inner/old"), "old");
}

}  // namespace
}  // namespace karsa::snapshots
