// Counts the tokens of one reply as it streams past: in any of the four dialects, whole or as events.
#pragma once

#include "base/text.hpp"
#include "features/runs/report.hpp"

namespace karsa {

class UsageMeter {
 public:
  // Each returns the tokens that were not known before.
  Tokens feed(std::string_view chunk);
  Tokens finish();
  // For a reply that has ended without its counts, a guess from the sizes.
  Tokens estimate_unseen(const Tokens& at_most) const;

 private:
  void read_usage(std::string_view json_text);

  LineBuffer lines_;
  std::string whole_;  // a reply that is one JSON text
  std::optional<bool> is_whole_;
  Tokens total_;
  int64_t bytes_ = 0;
  bool has_finished_ = false;
};

}  // namespace karsa
