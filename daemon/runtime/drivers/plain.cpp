// The `shell` and `command` apps: one process a turn, text in, text out.
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "runtime/drivers/driver.hpp"

namespace karsa {
namespace {

constexpr size_t kLongestPiece = size_t{64} * 1024;

class PlainDriver : public Driver {
 public:
  PlainDriver(const HarnessPlan& plan, DriverEvents& events) : plan_(plan), events_(events) {}

  Invocation invocation() const override {
    // The script comes on standard input, where its length has no limit and no process list shows it.
    if (is_shell())
      return {.command = {"bash", "-c", R"(exec 2>&1; IFS= read -rd '' karsa_script; eval "$karsa_script")"}};
    return {.command = {"bash", "-c", plan_.config.command}};
  }

  void prompt(const std::string& text) override {
    // A command remembers nothing, so it gets its instructions every time.
    events_.write(is_shell() ? text : fmt::format("{}\n\n{}\n", plan_.instructions, text));
    events_.close_input();
  }

  // Passed on in whole lines where possible, so that no character is cut in two.
  void read(std::string_view output) override {
    unread_ += output;
    const auto whole_lines = unread_.rfind('\n') + 1;
    pass_on(unread_.size() - whole_lines > kLongestPiece ? first_bytes(unread_, unread_.size() - 4).size()
                                                         : whole_lines);
  }

  void exited(const ExitStatus& status) override {
    const auto reply = whole_reply();
    if (status.succeeded())
      return events_.end_turn({TurnEnd::Kind::replied, is_shell() && trim(reply).empty() ? "(no output)" : reply});
    if (is_shell()) events_.end_turn({TurnEnd::Kind::failed, fmt::format("the command {}.\n{}", status.text(), reply)});
  }

  // A command that has printed its answer and then hangs has still answered.
  void stalled() override {
    const auto reply = whole_reply();
    if (!is_shell() && !trim(reply).empty()) events_.end_turn({TurnEnd::Kind::replied, reply});
  }

 private:
  bool is_shell() const { return plan_.manifest->harness == Harness::shell; }

  void pass_on(size_t bytes) {
    if (bytes == 0) return;
    const auto text = to_utf8(std::string_view(unread_).substr(0, bytes));
    unread_.erase(0, bytes);
    reply_ += text;
    events_.streamed(text);
  }

  std::string whole_reply() {
    pass_on(unread_.size());
    return reply_.substr(0, reply_.find_last_not_of("\r\n") + 1);
  }

  const HarnessPlan& plan_;
  DriverEvents& events_;
  std::string unread_;
  std::string reply_;
};

}  // namespace

std::unique_ptr<Driver> make_plain_driver(const DriverSetup& setup, DriverEvents& events) {
  return std::make_unique<PlainDriver>(setup.plan, events);
}

}  // namespace karsa
