// What the long-lived CLIs have in common: one JSON message a line, and for most of them, JSON-RPC.
#pragma once

#include "base/text.hpp"
#include "runtime/drivers/driver.hpp"
#include "runtime/gateway.hpp"

namespace karsa {

class JsonLinesDriver : public Driver {
 public:
  JsonLinesDriver(DriverSetup setup, DriverEvents& events) : setup_(std::move(setup)), events_(events) {}
  void read(std::string_view output) final;

 protected:
  virtual void receive(JsonView message) = 0;
  void send(const json::object& message) { events_.write(json::serialize(message) + "\n"); }
  // Starts the CLI through assets/harnesses/<script>, with its instructions in place.
  Invocation through_script(std::string_view script, std::vector<std::string> arguments) const;
  // The reply is all that was said since the last tool call. Once a turn has been steered, nothing more is
  // dropped, as it may answer the earlier message.
  void said(std::string_view text);
  void called_tool(std::string description);
  void count_prompt() { ++prompts_; }
  std::string take_reply() {
    prompts_ = 0;
    return std::exchange(reply_, {});
  }

  bool has_shell() const { return setup_.plan.placement.reach.tools == ToolSet::full; }
  bool has_login() const { return setup_.plan.config.auth == Auth::login; }
  static std::string mcp_url() { return gateway_url(kApiPath) + "/mcp"; }
  const DriverSetup& setup() const { return setup_; }
  DriverEvents& events() const { return events_; }

 private:
  DriverSetup setup_;
  DriverEvents& events_;
  LineBuffer lines_;
  std::string reply_;
  int prompts_ = 0;
};

// Holds prompts back until the session is open.
class JsonRpcDriver : public JsonLinesDriver {
 public:
  using JsonLinesDriver::JsonLinesDriver;
  void prompt(const std::string& text) final;

 protected:
  using OnReply = std::function<void(JsonView result, JsonView error)>;

  // Must lead to session_opened, or end the turn.
  virtual void open_session() = 0;
  virtual void send_prompt(const std::string& text) = 0;
  virtual void notified(std::string_view method, JsonView params) = 0;
  // The result for a request of the CLI's, or null if there is none.
  virtual json::value asked(std::string_view /*method*/, JsonView /*params*/) { return nullptr; }

  void request(std::string_view method, json::object params, OnReply on_reply);
  // The same, where an error fails the turn.
  void require(std::string_view method, json::object params, std::function<void(JsonView result)> on_result);
  void session_opened(std::string_view id);
  const std::string& session() const { return session_; }

 private:
  void receive(JsonView message) final;

  std::string session_;
  std::vector<std::string> held_prompts_;
  std::map<int64_t, OnReply> awaited_;
  int64_t last_id_ = 0;
};

}  // namespace karsa
