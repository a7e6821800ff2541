// The Agent Client Protocol, as any CLI speaks it.
#pragma once

#include <deque>

#include "runtime/drivers/json_lines.hpp"

namespace karsa {

class AcpDriver : public JsonRpcDriver {
 public:
  using JsonRpcDriver::JsonRpcDriver;

 protected:
  // `capabilities` are the CLI's.
  virtual json::array mcp_servers(JsonView capabilities) const = 0;
  // Must lead to session_opened, or end the turn.
  virtual void session_resumed() { session_opened(setup().session); }
  // Whether a second prompt joins the turn under way. Otherwise it waits for that turn's end.
  virtual bool can_be_steered() const { return false; }
  virtual bool grants_permissions() const { return true; }
  // What goes before the first prompt that this process gets.
  virtual std::string preamble() const { return {}; }

 private:
  struct ToolCall {
    json::object known;
    bool is_recorded = false;
  };

  void open_session() final;
  void send_prompt(const std::string& text) final;
  void notified(std::string_view method, JsonView params) final;
  json::value asked(std::string_view method, JsonView params) final;

  void start_session(JsonView capabilities);
  void prompt_answered(JsonView result, JsonView error);
  void failed(JsonView error);
  void tool_changed(JsonView update);
  void close_passage();

  int unanswered_ = 0;
  bool has_prompted_ = false;
  std::deque<std::string> queued_;
  std::string message_id_;
  std::string thought_;
  std::string speech_;
  std::map<std::string, ToolCall> tool_calls_;
};

}  // namespace karsa
