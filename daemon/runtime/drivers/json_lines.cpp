#include "runtime/drivers/json_lines.hpp"

#include <fmt/format.h>

#include "base/utf8.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxLineBytes = size_t{64} << 20U;

}  // namespace

void JsonLinesDriver::read(std::string_view output) {
  lines_.feed(output, [this](std::string_view line) {
    auto message = parse_json_or_null(line);
    if (message.is_null()) message = parse_json_or_null(mend_json(line));
    if (message.is_object()) return receive(message);
    if (!trim(line).empty()) events_.record(EntryKind::diagnostic, to_utf8(line));
  });
  if (lines_.pending() > kMaxLineBytes) {
    lines_ = {};
    events_.end_turn({TurnEnd::Kind::failed, "the harness wrote a line of over 64 MiB. Ask for less output at once."});
  }
}

Invocation JsonLinesDriver::through_script(std::string_view script, std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {"sh", fmt::format("/karsa/share/harnesses/{}", script), setup_.program});
  return {.command = std::move(arguments), .files = {{"instructions.md", setup_.plan.instructions}}};
}

void JsonLinesDriver::said(std::string_view text) {
  if (trim(text).empty()) return;
  reply_ += reply_.empty() ? "" : "\n\n";
  reply_ += text;
  events_.record(EntryKind::text, std::string(text));
}

void JsonLinesDriver::called_tool(std::string description) {
  if (prompts_ <= 1) reply_.clear();
  events_.record(EntryKind::tool, std::move(description));
}

void JsonRpcDriver::prompt(const std::string& text) {
  count_prompt();
  if (!session_.empty()) return send_prompt(text);
  held_prompts_.push_back(text);
  if (held_prompts_.size() == 1) open_session();
}

void JsonRpcDriver::session_opened(std::string_view id) {
  session_ = id;
  events().session_started(id);
  send_prompt(fmt::format("{}", fmt::join(std::exchange(held_prompts_, {}), "\n\n")));
}

void JsonRpcDriver::request(std::string_view method, json::object params, OnReply on_reply) {
  awaited_.emplace(++last_id_, std::move(on_reply));
  send({{"jsonrpc", "2.0"}, {"id", last_id_}, {"method", method}, {"params", std::move(params)}});
}

void JsonRpcDriver::require(std::string_view method, json::object params, std::function<void(JsonView)> on_result) {
  request(method, std::move(params), [this, on_result = std::move(on_result)](JsonView result, JsonView error) {
    if (error) return events().end_turn({TurnEnd::Kind::failed, error["message"].string()});
    on_result(result);
  });
}

void JsonRpcDriver::receive(JsonView message) {
  if (!message["method"]) {
    if (auto awaited = awaited_.extract(message["id"].integer())) awaited.mapped()(message["result"], message["error"]);
  } else if (message["id"]) {
    if (auto result = asked(message["method"].text(), message["params"]); !result.is_null())
      return send({{"jsonrpc", "2.0"}, {"id", message["id"].value()}, {"result", std::move(result)}});
    // A question for a person at a screen. Unanswered, it would hang the turn.
    send({{"jsonrpc", "2.0"},
          {"id", message["id"].value()},
          {"error", json::object{{"code", -32601}, {"message", "Nobody can answer this here. Ask in your reply."}}}});
  } else {
    notified(message["method"].text(), message["params"]);
  }
}

}  // namespace karsa
