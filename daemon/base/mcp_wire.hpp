// The messages that an MCP server sends, whatever carries them.
#pragma once

#include "base/json.hpp"

namespace karsa::mcp {

enum class Fault : int16_t { not_json = -32700, bad_request = -32600, no_method = -32601, bad_params = -32602 };

bool is_known_revision(std::string_view revision);
// The result of `initialize`.
json::object greeting(std::string_view wanted_revision);
// The result of `tools/call`. A refusal is a result too, so that the model reads it.
json::object text_result(std::string_view text, bool is_error);

std::string success(const json::value& id, json::object result);
std::string failure(const json::value& id, Fault fault, std::string_view message);

}  // namespace karsa::mcp
