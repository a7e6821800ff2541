#include "base/settings.hpp"
#include "tests/unit/fixture.hpp"

namespace karsa {
namespace {

TEST(Settings, ReadTheSameHoweverTheyWereSaved) {
  for (const auto* text : {"idle_seconds = 5\nca_file = /a b\n", "\xEF\xBB\xBFidle_seconds=5\r\n\r\nca_file=/a b",
                           "# note\n\tIDLE_SECONDS = '5' # note\nca_file = \"/a b\"  \n"}) {
    const auto settings = parse_settings(text);
    EXPECT_EQ(settings.idle_time, std::chrono::seconds(5)) << text;
    EXPECT_EQ(settings.ca_file, "/a b") << text;
  }
}

TEST(Settings, FaultsNameTheLine) {
  EXPECT_EQ(error_of([] { parse_settings("\nidle = 5"); }), "karsa.conf, line 2: there is no setting 'idle'");
  EXPECT_THAT(error_of([] { parse_settings("idle_seconds: 5"); }), testing::HasSubstr("NAME = VALUE"));
  EXPECT_THAT(error_of([] { parse_settings("idle_seconds = 1,000"); }), testing::HasSubstr("whole number"));
}

}  // namespace
}  // namespace karsa
