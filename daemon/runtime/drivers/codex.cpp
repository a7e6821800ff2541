// Codex, through its app server.
#include <set>

#include "runtime/drivers/json_lines.hpp"
#include "runtime/gateway.hpp"

namespace karsa {
namespace {

// A JSON string is also a TOML string.
std::string toml_string(std::string_view text) { return json::serialize(json::string(text)); }

class CodexDriver : public JsonRpcDriver {
 public:
  using JsonRpcDriver::JsonRpcDriver;

  Invocation invocation() const override {
    auto invocation = through_script("codex.sh", {});
    if (!has_login()) invocation.environment = {fmt::format("OPENAI_API_KEY={}", kPlaceholderKey)};
    // Unless a project is named as untrusted, full access makes Codex trust it and load its hooks and servers.
    invocation.files["codex.toml"] = fmt::format(
        "[model_providers.karsa]\nname = \"Karsa\"\nbase_url = {}\n{}\nwire_api = "
        "\"responses\"\n"
        "request_max_retries = 1\nstream_max_retries = 4\n[projects.{}]\ntrust_level = \"untrusted\"\n",
        toml_string(gateway_url(kModelPath)),
        has_login() ? "requires_openai_auth = true" : R"(env_key = "OPENAI_API_KEY")", toml_string(setup().directory));
    // The shipped settings end in their table of features.
    invocation.files["codex.toml"].insert(
        0, fmt::format("{}[mcp_servers.karsa]\nurl = {}\nrequired = true\ntool_timeout_sec = 960\n",
                       has_shell() ? "" : "shell_tool = false\nunified_exec = false\nview_image = false\n",
                       toml_string(mcp_url())));
    return invocation;
  }

 private:
  void open_session() override {
    require("initialize", {{"clientInfo", json::object{{"name", "karsa"}, {"version", KARSA_VERSION}}}},
            [this](JsonView) {
              send({{"method", "initialized"}});
              json::object thread{{"cwd", setup().directory},
                                  {"model", setup().plan.config.model},
                                  {"approvalPolicy", "never"},
                                  {"sandbox", "danger-full-access"}};
              if (setup().session.empty()) {
                return require("thread/start", std::move(thread),
                               [this](JsonView result) { session_opened(result["thread"]["id"].text()); });
              }
              thread["threadId"] = setup().session;
              thread["excludeTurns"] = true;
              request("thread/resume", std::move(thread), [this](JsonView, JsonView error) {
                if (error) return events().end_turn({TurnEnd::Kind::session_lost, error["message"].string()});
                session_opened(setup().session);
              });
            });
  }

  // During a turn, turn/start steers it and returns that turn's id. Unlike turn/steer, it cannot come too late.
  void send_prompt(const std::string& text) override {
    ++unacknowledged_;
    const json::object input{{"type", "text"}, {"text", text}};
    require("turn/start", {{"threadId", session()}, {"input", json::array(1, input)}}, [this](JsonView result) {
      --unacknowledged_;
      open_turns_.insert(result["turn"]["id"].string());
      end_if_done();
    });
  }

  void notified(std::string_view method, JsonView params) override {
    if (params["threadId"] != session()) return;
    if (method == "item/agentMessage/delta") events().streamed(params["delta"].text());
    if (method == "item/started") item_started(params["item"]);
    if (method == "item/completed") item_completed(params["item"]);
    if (method == "turn/completed") turn_completed(params["turn"]);
  }

  void item_started(JsonView item) {
    const auto type = item["type"];
    if (type == "commandExecution") return called_tool("shell: " + item["command"].string());
    if (type == "mcpToolCall")
      return called_tool(fmt::format("{}: {}", item["tool"].text(), json::serialize(item["arguments"].value())));
    if (type == "agentMessage" || type == "userMessage" || type == "reasoning") return;
    called_tool(
        fmt::format("{}: {}", type.text(), json::serialize((item["changes"] ? item["changes"] : item).value())));
  }

  void item_completed(JsonView item) {
    const auto type = item["type"];
    if (type == "agentMessage") said(item["text"].text());
    if (type == "commandExecution") events().record(EntryKind::output, item["aggregatedOutput"].string());
    for (const JsonView part : item["result"]["content"].items())
      events().record(EntryKind::output, part["text"].string());
    if (type != "reasoning") return;
    for (const JsonView thought : item["summary"].items()) events().record(EntryKind::thinking, thought.string());
  }

  void turn_completed(JsonView turn) {
    if (turn["status"] != "completed") {
      const auto cause = turn["error"]["codexErrorInfo"];
      return events().end_turn({cause == "contextWindowExceeded" ? TurnEnd::Kind::overflowed
                                : cause == "unauthorized"        ? TurnEnd::Kind::logged_out
                                                                 : TurnEnd::Kind::failed,
                                (turn["error"] ? turn["error"]["message"] : turn["status"]).string()});
    }
    completed_turns_.insert(turn["id"].string());
    end_if_done();
  }

  void end_if_done() {
    if (unacknowledged_ > 0 || open_turns_.empty() || !std::ranges::includes(completed_turns_, open_turns_)) return;
    open_turns_.clear();
    completed_turns_.clear();
    events().end_turn({TurnEnd::Kind::replied, take_reply()});
  }

  int unacknowledged_ = 0;
  std::set<std::string> open_turns_;
  std::set<std::string> completed_turns_;
};

}  // namespace

std::unique_ptr<Driver> make_codex_driver(const DriverSetup& setup, DriverEvents& events) {
  return std::make_unique<CodexDriver>(setup, events);
}

}  // namespace karsa
