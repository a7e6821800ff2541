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

// The figures of docs/performance.md, so that a change cannot lower them unnoticed.
TEST(Destructive, DoesNoWorseThanWasMeasured) {
  for (const auto& [half, caught, held_wrongly] : {std::tuple{"seen.tsv", 39, 0}, {"unseen.tsv", 37, 2}}) {
    const auto tally = tally_of(half);
    EXPECT_EQ(std::pair(tally.destructive, tally.others), std::pair(40, 60)) << half;
    EXPECT_GE(tally.caught, caught) << half;
    EXPECT_LE(tally.held_wrongly, held_wrongly) << half;
  }
}

}  // namespace
}  // namespace karsa
