#include "base/mcp_wire.hpp"

#include <algorithm>

namespace karsa::mcp {
namespace {

constexpr std::array<std::string_view, 3> kRevisions{"2025-11-25", "2025-06-18", "2025-03-26"};

std::string reply_with(const json::value& id, std::string_view key, json::object content) {
  json::object reply{{"jsonrpc", "2.0"}, {"id", id}};
  reply[key] = std::move(content);
  return json::serialize(reply);
}

}  // namespace

bool is_known_revision(std::string_view revision) { return std::ranges::contains(kRevisions, revision); }

json::object greeting(std::string_view wanted_revision) {
  return {{"protocolVersion", is_known_revision(wanted_revision) ? wanted_revision : kRevisions.front()},
          {"capabilities", json::object{{"tools", json::object{}}}},
          {"serverInfo", json::object{{"name", "karsa"}, {"version", KARSA_VERSION}}}};
}

json::object text_result(std::string_view text, bool is_error) {
  return {{"content", json::array(1, json::object{{"type", "text"}, {"text", text}})}, {"isError", is_error}};
}

std::string success(const json::value& id, json::object result) { return reply_with(id, "result", std::move(result)); }

std::string failure(const json::value& id, Fault fault, std::string_view message) {
  return reply_with(id, "error", {{"code", static_cast<int>(fault)}, {"message", message}});
}

}  // namespace karsa::mcp
