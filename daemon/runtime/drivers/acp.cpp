#include "runtime/drivers/acp.hpp"

#include <fmt/format.h>

namespace karsa {
namespace {

constexpr int64_t kLoginRequired = -32000;
constexpr size_t kLongestPassage = size_t{4} << 20U;

std::string description_of(JsonView call) {
  const auto input = call["rawInput"];
  if (input.object().empty())
    return fmt::format("{}: {}", call["kind"] ? call["kind"].text() : "tool", call["title"].text());
  return fmt::format("{}: {}", (call["kind"] == "other" || !call["kind"] ? call["title"] : call["kind"]).text(),
                     input["command"].text().empty() ? json::serialize(input.value()) : input["command"].string());
}

}  // namespace

void AcpDriver::open_session() {
  require("initialize", {{"protocolVersion", 1}, {"clientCapabilities", json::object{}}},
          [this](JsonView result) { start_session(result["agentCapabilities"]); });
}

void AcpDriver::start_session(JsonView capabilities) {
  json::object session{{"cwd", setup().directory}, {"mcpServers", mcp_servers(capabilities)}};
  if (setup().session.empty()) {
    return request("session/new", std::move(session), [this](JsonView result, JsonView error) {
      if (error) return failed(error);
      if (result["sessionId"].text().empty())
        return events().end_turn({TurnEnd::Kind::failed, "the CLI opened a session without an id."});
      session_opened(result["sessionId"].text());
    });
  }
  // Loading replays the whole conversation, and resuming does not.
  const bool resumes = static_cast<bool>(capabilities["sessionCapabilities"]["resume"]);
  if (!resumes && !capabilities["loadSession"].is_true())
    return events().end_turn({TurnEnd::Kind::session_lost, "This CLI cannot load a session."});
  session["sessionId"] = setup().session;
  request(resumes ? "session/resume" : "session/load", std::move(session), [this](JsonView, JsonView error) {
    if (!error) return session_resumed();
    if (error["code"].integer() == kLoginRequired) return failed(error);
    events().end_turn({TurnEnd::Kind::session_lost, error["message"].string()});
  });
}

void AcpDriver::send_prompt(const std::string& text) {
  if (unanswered_ > 0 && !can_be_steered()) return queued_.push_back(text);
  ++unanswered_;
  const json::object part{{"type", "text"}, {"text", std::exchange(has_prompted_, true) ? text : preamble() + text}};
  request("session/prompt", {{"sessionId", session()}, {"prompt", json::array(1, part)}},
          [this](JsonView result, JsonView error) { prompt_answered(result, error); });
}

void AcpDriver::prompt_answered(JsonView result, JsonView error) {
  close_passage();
  if (error) return failed(error);
  if (--unanswered_ > 0) return;
  if (!queued_.empty()) return send_prompt(fmt::format("{}", fmt::join(std::exchange(queued_, {}), "\n\n")));
  tool_calls_.clear();
  auto reply = take_reply();
  if (trim(reply).empty() && result["stopReason"] && result["stopReason"] != "end_turn")
    return events().end_turn({TurnEnd::Kind::failed, fmt::format("the CLI stopped without a reply: {}.",
                                                                 excerpt(result["stopReason"].text(), 60))});
  events().end_turn({TurnEnd::Kind::replied, std::move(reply)});
}

void AcpDriver::failed(JsonView error) {
  const auto kind = error["data"]["errorName"] == "ContextOverflowError" ? TurnEnd::Kind::overflowed
                    : error["code"].integer() == kLoginRequired          ? TurnEnd::Kind::logged_out
                                                                         : TurnEnd::Kind::failed;
  events().end_turn({kind, error["message"].string()});
}

// The sandbox is the permission system. Nothing is granted for good, which the CLI would write down.
json::value AcpDriver::asked(std::string_view method, JsonView params) {
  if (method != "session/request_permission") return nullptr;
  const bool grants = grants_permissions();
  if (unanswered_ > 0 && grants) {
    auto call = params["toolCall"].object();
    call["status"] = "in_progress";
    tool_changed(json::value(call));
  }
  for (const auto* kind : {grants ? "allow_once" : "reject_once", grants ? "allow_always" : "reject_always"}) {
    for (const JsonView option : params["options"].items()) {
      if (option["kind"] == kind)
        return json::object{
            {"outcome", json::object{{"outcome", "selected"}, {"optionId", option["optionId"].value()}}}};
    }
  }
  return json::object{{"outcome", json::object{{"outcome", "cancelled"}}}};
}

void AcpDriver::notified(std::string_view /*method*/, JsonView params) {
  if (unanswered_ == 0 || params["sessionId"] != session()) return;
  // Only what is recorded counts against a turn's limit on output.
  if (thought_.size() + speech_.size() > kLongestPassage) close_passage();
  const auto update = params["update"];
  const auto kind = update["sessionUpdate"];
  if (kind == "agent_thought_chunk") thought_ += update["content"]["text"].text();
  if (kind == "tool_call" || kind == "tool_call_update") tool_changed(update);
  if (kind != "agent_message_chunk") return;
  if (std::exchange(message_id_, update["messageId"].string()) != update["messageId"].text()) close_passage();
  speech_ += update["content"]["text"].text();
  events().streamed(update["content"]["text"].text());
}

// An update holds only what has changed, and a call's input may be known only once it is in progress.
void AcpDriver::tool_changed(JsonView update) {
  const auto id = update["toolCallId"].string();
  auto& call = tool_calls_[id];
  for (const auto* field : {"kind", "title", "rawInput"}) {
    if (update[field]) call.known[field] = update[field].value();
  }
  const auto status = update["status"];
  if (!status || status == "pending") return;
  if (!std::exchange(call.is_recorded, true)) {
    close_passage();
    called_tool(description_of(json::value(call.known)));
  }
  if (status != "completed" && status != "failed") return;
  tool_calls_.erase(id);
  for (const JsonView part : update["content"].items())
    events().record(EntryKind::output, part["content"]["text"].string());
}

void AcpDriver::close_passage() {
  events().record(EntryKind::thinking, std::exchange(thought_, {}));
  said(std::exchange(speech_, {}));
}

}  // namespace karsa
