#include "cli/line_editor.hpp"

#include <gmock/gmock.h>

namespace karsa::cli {
namespace {

TEST(LineEditor, GivesTheSameLinesHoweverTheKeysArrive) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> rows{
      {"ac\x1b[Db\r\n", {"abc"}},
      {"é€\x7f\x01\x1b[Cx\r", {"éx"}},
      {"one\rtwo\r\x1b[A\x1b[A!\r", {"one", "two", "one!"}},
      {"one\rdraft\x1b[A\x1b[B\r", {"one", "draft"}},
      {"keep drop \x17\r", {"keep "}},
      {"typo\x03right\r", {"right"}},
      {"a\x1b\rb\r", {"a\nb"}},
      {"\x1b[200~cat <<X\r\tin\x03\rX\r\x1b[201~\r", {"cat <<X\n\tin\nX\n"}},
      {std::string(6000, 'a') + "\r", {std::string(6000, 'a')}}};
  for (const auto& [keys, expected] : rows) {
    EXPECT_EQ(LineEditor().feed(keys), expected);
    LineEditor editor;
    std::vector<std::string> entered;
    for (const char& byte : keys) std::ranges::move(editor.feed({&byte, 1}), std::back_inserter(entered));
    EXPECT_EQ(entered, expected);
    EXPECT_FALSE(editor.wants_to_leave());
    editor.feed("\x04");
    EXPECT_TRUE(editor.wants_to_leave());
  }
}

}  // namespace
}  // namespace karsa::cli
