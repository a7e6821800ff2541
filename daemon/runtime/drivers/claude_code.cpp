// Claude Code, in its long-lived stream-json mode.
#include <set>

#include "runtime/drivers/json_lines.hpp"
#include "runtime/gateway.hpp"

namespace karsa {
namespace {

std::string text_of(JsonView content) {
  auto text = content.string();
  for (const JsonView part : content.items()) text += part["text"].text();
  return text;
}

// Without credentials, or with some that it cannot refresh, it sends no request at all.
bool is_about_the_login(JsonView result) {
  return result["api_error"] == "no_credential" || result["result"].text().contains("/login") ||
         result["result"].text().starts_with("Failed to authenticate");
}

class ClaudeCodeDriver : public JsonLinesDriver {
 public:
  using JsonLinesDriver::JsonLinesDriver;

  Invocation invocation() const override {
    const auto& model = setup().plan.config.model;
    auto invocation = through_script("claude-code.sh", {"--model=" + model});
    invocation.files["mcp.json"] = json::serialize(
        json::object{{"mcpServers", json::object{{"karsa", json::object{{"type", "http"}, {"url", mcp_url()}}}}}});
    if (!has_shell()) invocation.command.emplace_back("--tools=");
    if (!setup().session.empty()) invocation.command.push_back("--resume=" + setup().session);
    invocation.environment = {"ANTHROPIC_BASE_URL=" + gateway_url(kModelPath)};
    if (!has_login()) invocation.environment.push_back(fmt::format("ANTHROPIC_API_KEY={}", kPlaceholderKey));
    // Left alone it would pick other models for side jobs, which the proxy refuses.
    for (const auto* tier : {"HAIKU", "SONNET", "OPUS", "FABLE"})
      invocation.environment.push_back(fmt::format("ANTHROPIC_DEFAULT_{}_MODEL={}", tier, model));
    return invocation;
  }

  void prompt(const std::string& text) override {
    count_prompt();
    const auto id = *untaken_.insert(random_uuid()).first;
    // client_composed keeps /commands and @/paths as text.
    send({{"type", "user"},
          {"uuid", id},
          {"client_composed", true},
          {"message", json::object{{"role", "user"}, {"content", text}}}});
  }

 private:
  void receive(JsonView message) override {
    const auto type = message["type"];
    if (type == "system" && message["subtype"] == "init") events().session_started(message["session_id"].text());
    if (type == "user" && untaken_.erase(message["uuid"].string()) > 0) working_ = true;
    if (type == "result") return finish(message);
    // It can start a turn of its own, when a background command ends. That is no answer to anyone.
    if (!working_) return;
    const bool from_subagent = static_cast<bool>(message["parent_tool_use_id"]);
    if (type == "stream_event" && !from_subagent) events().streamed(message["event"]["delta"]["text"].text());
    if (type != "assistant" && type != "user") return;
    for (const JsonView block : message["message"]["content"].items())
      record(block, type == "assistant" && !from_subagent);
  }

  void record(JsonView block, bool speaks_to_chat) {
    const auto type = block["type"];
    if (type == "text" && speaks_to_chat) said(block["text"].text());
    if (type == "thinking") events().record(EntryKind::thinking, block["thinking"].string());
    if (type == "tool_result") events().record(EntryKind::output, text_of(block["content"]));
    if (type != "tool_use") return;
    const auto input = block["input"];
    called_tool(fmt::format("{}: {}", block["name"].text(),
                            input["command"] ? input["command"].string() : json::serialize(input.value())));
  }

  void finish(JsonView result) {
    if (result["startup_failure_reason"] == "resume_target_not_found")
      return events().end_turn({TurnEnd::Kind::session_lost, {}});
    if (!std::exchange(working_, false) && !result["startup_failure_reason"]) return;
    // API failures come with the subtype "success" too.
    if (result["is_error"].is_true()) {
      const auto kind = result["terminal_reason"] == "prompt_too_long" ? TurnEnd::Kind::overflowed
                        : is_about_the_login(result)                   ? TurnEnd::Kind::logged_out
                                                                       : TurnEnd::Kind::failed;
      return events().end_turn(
          {kind, result["result"] ? result["result"].string() : json::serialize(result["errors"].value())});
    }
    // A prompt that came too late to steer gets a turn of its own, and the run waits for that one too.
    if (untaken_.empty()) events().end_turn({TurnEnd::Kind::replied, take_reply()});
  }

  std::set<std::string> untaken_;

  bool working_ = false;
};

}  // namespace

std::unique_ptr<Driver> make_claude_code_driver(const DriverSetup& setup, DriverEvents& events) {
  return std::make_unique<ClaudeCodeDriver>(setup, events);
}

}  // namespace karsa
