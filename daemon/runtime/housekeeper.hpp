// What follows activity at a distance: pruning, and noting the audit log's head. An idle daemon does neither.
#pragma once

#include "base/layout.hpp"
#include "runtime/context.hpp"

namespace karsa {

class Housekeeper {
 public:
  Housekeeper(const Context& context, const Layout& layout) : context_(context), layout_(layout) {}

  // After a commit, on the loop's thread.
  void handle(const std::vector<Event>& events);
  // These block.
  void note_audit_head();
  void remove_unrecorded_files(Time older_than);

 private:
  void prune_some();

  const Context& context_;
  const Layout& layout_;
  std::mutex noting_;

  Watch next_note_;
  size_t events_since_pruning_ = 0;
  std::chrono::steady_clock::time_point next_pruning_;
  Workers thread_{1};
};

}  // namespace karsa
