#include "base/text.hpp"
#include "base/utf8.hpp"
#include "runtime/drivers/driver.hpp"
#include "tests/fuzz/targets.hpp"

namespace karsa::fuzz {
namespace {

constexpr std::array kHarnesses{Harness::claude_code, Harness::codex,   Harness::opencode, Harness::acp,
                                Harness::node,        Harness::command, Harness::script,   Harness::shell};

// What a turn would keep. Like a turn, it hears nothing after the end.
struct Listener : DriverEvents {
  void write(std::string_view bytes) override {
    if (bytes.starts_with('{')) require(parse_json_or_null(bytes).is_object(), "a CLI is sent JSON");
    if (prompt_id.empty()) prompt_id = JsonView(parse_json_or_null(bytes))["uuid"].text();
  }
  void close_input() override {}
  void session_started(std::string_view id) override { keep(id); }
  void streamed(std::string_view /*text*/) override {}
  void record(EntryKind /*kind*/, std::string text) override {
    require(to_utf8(text) == text, "a transcript is UTF-8");
  }
  void end_turn(TurnEnd end) override {
    keep(end.text);
    has_ended = true;
  }
  void keep(std::string_view text) {
    require(to_utf8(text) == text, "a reply is UTF-8");
    if (!has_ended)
      kept.emplace_back(prompt_id.empty() ? std::string(text) : replace_all(std::string(text), prompt_id, ""));
  }

  std::string prompt_id;
  std::vector<std::string> kept;
  bool has_ended = false;
};

std::vector<std::string> heard_in(std::string_view stream, unsigned char choice, size_t piece) {
  const Manifest manifest{.harness = kHarnesses.at(choice % kHarnesses.size())};
  const HarnessPlan plan{.manifest = &manifest};
  Listener listener;
  const auto driver = make_driver({plan, "cli", "/tmp", (choice & 8U) != 0 ? "s1" : ""}, listener);
  driver->prompt("1");
  // Claude Code echoes the id that it was sent, which no seed can know.
  const auto output = replace_all(std::string(stream), "$ID", listener.prompt_id);
  for (size_t at = 0; at < output.size(); at += piece) driver->read(std::string_view(output).substr(at, piece));
  if (is_long_lived(manifest.harness)) driver->prompt("2");
  driver->exited({.code = 0});
  return listener.kept;
}

}  // namespace

// The first byte picks the driver, and whether it resumes.
void harness_stream(std::string_view bytes) {
  if (bytes.empty()) return;
  const auto choice = static_cast<unsigned char>(bytes.front());
  require(heard_in(bytes.substr(1), choice, 1U << 20U) == heard_in(bytes.substr(1), choice, piece_size_for(bytes)),
          "it does not matter where a stream is cut");
}

}  // namespace karsa::fuzz
