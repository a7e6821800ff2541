// OpenCode, through the Agent Client Protocol.
#include <set>

#include "runtime/drivers/json_lines.hpp"
#include "runtime/gateway.hpp"

namespace karsa {
namespace {

class OpenCodeDriver : public JsonRpcDriver {
 public:
  using JsonRpcDriver::JsonRpcDriver;

  Invocation invocation() const override {
    const auto& model = setup().plan.config.model;
    const json::object provider{
        {"npm", "@ai-sdk/openai-compatible"},
        {"options", json::object{{"baseURL", gateway_url(kModelPath)}, {"apiKey", kPlaceholderKey}}},
        {"models", json::object{{model, json::object{}}}}};
    auto invocation = through_script("opencode.sh", {});
    json::object config{
        {"model", "karsa/" + model},
        {"provider", json::object{{"karsa", provider}}},
        {"mcp",
         json::object{
             {"karsa", json::object{{"type", "remote"}, {"url", mcp_url()}, {"oauth", false}, {"timeout", 960'000}}}}}};
    config["permission"] = has_shell() ? json::object{{"*", "allow"}, {"question", "deny"}}
                                       : json::object{{"*", "deny"}, {"karsa_*", "allow"}};
    invocation.files["opencode.json"] = json::serialize(config);
    invocation.files[".gitignore"] = "";  // it would fail on writing one
    return invocation;
  }

 private:
  void open_session() override {
    require("initialize", {{"protocolVersion", 1}, {"clientCapabilities", json::object{}}}, [this](JsonView) {
      json::object session{{"cwd", setup().directory}, {"mcpServers", json::array{}}};
      if (setup().session.empty()) {
        return require("session/new", std::move(session),
                       [this](JsonView result) { session_opened(result["sessionId"].text()); });
      }
      session["sessionId"] = setup().session;
      request("session/resume", std::move(session), [this](JsonView, JsonView error) {
        if (error) return events().end_turn({TurnEnd::Kind::session_lost, error["message"].string()});
        choose_model();
      });
    });
  }

  // A resumed session would go on with the model that it last used.
  void choose_model() {
    require("session/set_config_option",
            {{"sessionId", setup().session}, {"configId", "model"}, {"value", "karsa/" + setup().plan.config.model}},
            [this](JsonView) { session_opened(setup().session); });
  }

  // A second prompt steers the turn, and both are then answered together.
  void send_prompt(const std::string& text) override {
    ++unanswered_;
    const json::object part{{"type", "text"}, {"text", text}};
    request("session/prompt", {{"sessionId", session()}, {"prompt", json::array(1, part)}},
            [this](JsonView, JsonView error) {
              close_passage();
              if (error) {
                const bool overflowed = error["data"]["errorName"] == "ContextOverflowError";
                return events().end_turn(
                    {overflowed ? TurnEnd::Kind::overflowed : TurnEnd::Kind::failed, error["message"].string()});
              }
              if (--unanswered_ == 0) events().end_turn({TurnEnd::Kind::replied, take_reply()});
            });
  }

  void notified(std::string_view /*method*/, JsonView params) override {
    if (unanswered_ == 0 || params["sessionId"] != session()) return;
    const auto update = params["update"];
    const auto kind = update["sessionUpdate"];
    if (kind == "agent_thought_chunk") thought_ += update["content"]["text"].text();
    if (kind == "tool_call" || kind == "tool_call_update") tool_changed(update);
    if (kind != "agent_message_chunk") return;
    if (std::exchange(message_id_, update["messageId"].string()) != update["messageId"].text()) close_passage();
    speech_ += update["content"]["text"].text();
    events().streamed(update["content"]["text"].text());
  }

  // A call's input is known only once it is in progress, and it is reported again and again from then on.
  void tool_changed(JsonView update) {
    const auto status = update["status"];
    if (status == "pending") return;
    const auto id = update["toolCallId"].string();
    if (running_tools_.insert(id).second) {
      close_passage();
      const auto input = update["rawInput"];
      called_tool(fmt::format("{}: {}", (update["kind"] == "other" ? update["title"] : update["kind"]).text(),
                              input["command"] ? input["command"].string() : json::serialize(input.value())));
    }
    if (status != "completed" && status != "failed") return;
    running_tools_.erase(id);
    for (const JsonView part : update["content"].items())
      events().record(EntryKind::output, part["content"]["text"].string());
  }

  void close_passage() {
    events().record(EntryKind::thinking, std::exchange(thought_, {}));
    said(std::exchange(speech_, {}));
  }

  int unanswered_ = 0;
  std::string message_id_;
  std::string thought_;
  std::string speech_;
  std::set<std::string> running_tools_;
};

}  // namespace

std::unique_ptr<Driver> make_opencode_driver(const DriverSetup& setup, DriverEvents& events) {
  return std::make_unique<OpenCodeDriver>(setup, events);
}

}  // namespace karsa
