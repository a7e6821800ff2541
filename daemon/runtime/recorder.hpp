// Gathers what happens in a run and writes it to the store a few times a second, and at the run's end.
#pragma once

#include <set>

#include "base/log.hpp"
#include "features/runs/ending.hpp"
#include "features/runs/plan.hpp"
#include "features/runs/report.hpp"
#include "runtime/context.hpp"

namespace karsa {

class Recorder {
 public:
  Recorder(const Context& context, RunId run) : context_(context), names_{.run = std::move(run)} {}
  Recorder(const Recorder&) = delete;

  void log_start(const Placement& placement);

  // What is changed here goes out with the next write.
  RunReport& report();
  void add_entry(EntryKind kind, std::string text);
  void add_host(const Destination& destination);
  void add_block(const Block& block);
  size_t transcript_bytes() const { return transcript_bytes_; }

  // `then` joins the same transaction.
  void flush(Store::Work then = nullptr, Store::Done done = nullptr);
  // Writes the rest and the outcome in one transaction.
  void finish(Outcome outcome);

 private:
  const Context& context_;
  LogContext names_;
  RunReport report_;
  std::set<std::string> hosts_;
  size_t transcript_bytes_ = 0;
  Watch next_write_;
};

}  // namespace karsa
