// Fns: Node with assets/fns/runner.cjs, which takes call after call, or a script that takes one.
#include <csignal>

#include "base/utf8.hpp"
#include "runtime/drivers/json_lines.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxScriptOutputBytes = size_t{4} << 20U;

Invocation through_launcher(std::string_view script, const HarnessPlan& plan) {
  return {.command = {"sh", fmt::format("/karsa/share/fns/{}", script), std::to_string(plan.config.memory_mb)},
          .files = {{"fn", plan.instructions}}};
}

class NodeDriver : public JsonLinesDriver {
 public:
  using JsonLinesDriver::JsonLinesDriver;

  Invocation invocation() const override { return through_launcher("node.sh", setup().plan); }
  void prompt(const std::string& text) override { events().write(fmt::format("{{\"input\":{}}}\n", text)); }

  void exited(const ExitStatus& status) override {
    if (status.limit == Limit::memory || status.shell_code() == 128 + SIGABRT || status.shell_code() == 128 + SIGTRAP)
      end_out_of_memory();
  }

 private:
  // Not as a throw, since what it holds would fail the next call too.
  void end_out_of_memory() {
    events().end_turn(
        {TurnEnd::Kind::failed, fmt::format("it ran out of memory: its limit is {} MB. `memory_mb` raises that.",
                                            setup().plan.config.memory_mb)});
  }

  void receive(JsonView message) override {
    if (message["log"]) return events().record(EntryKind::output, message["log"].string());
    for (const auto* words : {"RangeError: Array buffer allocation failed", "RangeError: Failed to allocate memory"}) {
      if (message["error"].text().starts_with(words)) return end_out_of_memory();
    }
    if (message["error"]) return events().end_turn({TurnEnd::Kind::threw, message["error"].string()});
    if (message.object().contains("result"))
      events().end_turn({TurnEnd::Kind::replied, json::serialize(message["result"].value())});
  }
};

class ScriptDriver : public Driver {
 public:
  ScriptDriver(const HarnessPlan& plan, DriverEvents& events) : plan_(plan), events_(events) {}

  Invocation invocation() const override { return through_launcher("script.sh", plan_); }

  void prompt(const std::string& text) override {
    events_.write(text + "\n");
    events_.close_input();
  }

  void read(std::string_view output) override {
    output_ += output;
    if (output_.size() > kMaxScriptOutputBytes)
      events_.end_turn({TurnEnd::Kind::failed, "it wrote over 4 MiB of output, which is the limit."});
  }

  void exited(const ExitStatus& status) override {
    if (!status.succeeded()) return;
    try {
      events_.end_turn({TurnEnd::Kind::replied,
                        trim(output_).empty() ? "null" : json::serialize(parse_json(output_, "its standard output"))});
    } catch (const Error& error) {
      events_.record(EntryKind::output, to_utf8(first_bytes(output_, 2000)));
      events_.end_turn(
          {TurnEnd::Kind::failed,
           fmt::format("{}. A script prints its result as JSON, and logs to standard error.", error.what())});
    }
  }

 private:
  const HarnessPlan& plan_;
  DriverEvents& events_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Driver> make_fn_driver(const DriverSetup& setup, DriverEvents& events) {
  if (setup.plan.manifest->harness == Harness::node) return std::make_unique<NodeDriver>(setup, events);
  return std::make_unique<ScriptDriver>(setup.plan, events);
}

}  // namespace karsa
