#include "connectors/mcp/transport.hpp"

#include "base/mcp_wire.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"

namespace karsa::connectors {
namespace {

// Karsa declares no capability, so a server gets no model, no folders and no person to ask.
std::string answer_to(JsonView request) {
  const auto& id = request["id"].value();
  if (request["method"] == "ping") return mcp::success(id, {});
  return mcp::failure(id, mcp::Fault::no_method, "this client offers no sampling, elicitation or roots");
}

}  // namespace

Duration Deadline::left() const {
  const auto rest = std::chrono::ceil<Duration>(end_ - std::chrono::steady_clock::now());
  if (rest <= Duration::zero()) fail(Reason::uncertain, "the server gave no answer within {}", roughly(span_));
  return rest;
}

std::optional<json::value> McpTransport::hear(std::string_view text, const json::object& request,
                                              const Deadline& deadline) {
  auto parsed = parse_json_or_null(mend_json(text));
  if (parsed.is_null() && trim(text).starts_with('{') && text.contains("\"jsonrpc\""))
    fail(Reason::uncertain, "the server sent a message that is no JSON, or is nested over {} deep", kMaxJsonDepth);
  const auto batch = parsed.is_array() ? JsonView(parsed).items() : std::span<const json::value>(&parsed, 1);
  for (const JsonView message : batch) {
    if (message["method"]) {
      if (message["id"]) tell(answer_to(message), deadline);
      continue;
    }
    // A server that cannot read a request does not know its id.
    const bool is_awaited = message["id"] ? message["id"].value() == request.at("id") : bool(message["error"]["code"]);
    if (is_awaited) return message.value();
  }
  return std::nullopt;
}

}  // namespace karsa::connectors
