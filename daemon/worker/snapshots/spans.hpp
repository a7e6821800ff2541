// Which generations lie before and after each run, and each undo.
#pragma once

#include "base/ids.hpp"
#include "worker/snapshots/archive.hpp"

namespace karsa::snapshots {

// Stored by number. `redone` is an undo that was taken back.
BOOST_DEFINE_ENUM_CLASS(Deed, run, undo, redone, redo)

struct Span {
  int64_t id = 0;
  RunId run;
  Deed deed = Deed::run;
  std::string folder;
  Generation first{};
  std::optional<Generation> last;  // nothing while it is under way
  bool is_uncertain = false;       // its last snapshot came late, so it may hold later edits too
};

class Spans {
 public:
  explicit Spans(Archive& archive) : archive_(archive) {}

  void open(const RunId& run, Deed deed, const fs::path& folder, Generation first);
  void close(const RunId& run, Generation last);
  // Closes it as having changed nothing.
  void close_idle(const RunId& run);
  // Closes those that Karsa has lost track of, as in a crash.
  void close_all_but(const std::vector<std::string>& running, Generation last);
  void mark_redone(const Span& undo);

  // Oldest first.
  std::vector<Span> of(const RunId& run, Deed deed);
  // Those that were under way while one of its changes was made.
  std::vector<Span> overlapping(const Span& span);
  // Drops the oldest, by age and by the archive's size.
  void prune(std::chrono::hours age);

 private:
  std::vector<Span> select(std::string_view condition, Archive::Arguments arguments);

  Archive& archive_;
};

}  // namespace karsa::snapshots
