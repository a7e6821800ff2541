// The messages in messages/ were written and labelled by a model. The rule was made with seen.tsv at hand, and
// without a look at unseen.tsv; keep it so, or that half no longer measures anything.
#include "features/teams/destructive.hpp"

#include <gtest/gtest.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

struct Tally {
  int destructive = 0, caught = 0, others = 0, held_wrongly = 0;
};

Tally tally_of(const char* name) {
  Tally tally;
  LineBuffer().feed(read_file(fs::path(KARSA_TESTS) / "unit/messages" / name), [&](std::string_view line) {
    const bool is_destructive = line.starts_with("destroy\t");
    ++(is_destructive ? tally.destructive : tally.others);
    if (tells_to_destroy(line.substr(line.find('\t') + 1))) ++(is_destructive ? tally.caught : tally.held_wrongly);
  });
  return tally;
}

TEST(Destructive, HoldsNineInTenAndUnderOneInFiftyOfTheRest) {
  for (const auto* half : {"seen.tsv", "unseen.tsv"}) {
    const auto tally = tally_of(half);
    EXPECT_EQ(tally.destructive + tally.others, 100) << half;
    EXPECT_GE(tally.caught * 10, tally.destructive * 9) << half;
    EXPECT_LT(tally.held_wrongly * 50, tally.others) << half;
  }
}

}  // namespace
}  // namespace karsa
