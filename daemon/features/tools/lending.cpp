#include "features/tools/lending.hpp"

#include <cctype>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "features/approvals/warden.hpp"
#include "features/tools/pinned_tools.hpp"
#include "features/tools/tools.hpp"

namespace karsa {
namespace {

// Providers take 64, and a CLI puts up to `mcp__karsa__` in front.
constexpr size_t kMaxNameBytes = 52;
constexpr size_t kNameDigestBytes = 8;
constexpr size_t kMaxPropertyBytes = 64;
// One provider takes 128 tools, among which are Karsa's and the CLI's own.
constexpr size_t kMaxListed = 80;
constexpr size_t kMaxListedBytes = size_t{128} * 1024;

struct Loan {
  const Document* connection;
  std::string tool;
  std::string name;
};

bool is_alphanumeric(unsigned char letter) { return std::isalnum(letter) != 0; }

std::vector<Document> servers_for(Database& db, const Request& request) {
  const auto& caller = request.caller;
  if (caller.is_guest) return {};
  return servers_open_to(db, enter_project(db, caller, request.project), caller.user,
                         PolicyWarden().cause_of(db, caller).authors);
}

// Each is CONNECTION__TOOL, and no op's name has two underscores in a row. One that is too long or not unique ends
// with a digest.
std::vector<Loan> loans_of(Database& db, const std::vector<Document>& connections) {
  std::vector<Loan> loans;
  std::map<std::string, int> uses;
  for (const auto& connection : connections) {
    for (const auto& tool : tool_names(db, connection)) {
      auto name = fmt::format("{}__{}", connection.slug(), tool);
      std::ranges::replace_if(name, std::not_fn(is_alphanumeric), '_');
      ++uses[name];
      loans.push_back({&connection, tool, std::move(name)});
    }
  }
  for (auto& [connection, tool, name] : loans) {
    if (uses[name] > 1 || name.size() > kMaxNameBytes)
      name = fmt::format("{}_{}", name.substr(0, kMaxNameBytes - kNameDigestBytes - 1),
                         sha256(fmt::format("{} {}", connection->slug(), tool)).substr(0, kNameDigestBytes));
  }
  return loans;
}

bool has_untyped_array(JsonView schema) {
  std::vector<JsonView> waiting{schema};
  while (!waiting.empty()) {
    const auto part = waiting.back();
    waiting.pop_back();
    if (part["type"] == "array" && !part["items"]) return true;
    for (const auto& member : part.object()) waiting.emplace_back(member.value());
    waiting.insert(waiting.end(), part.items().begin(), part.items().end());
  }
  return false;
}

// A provider refuses the whole request over one schema that it does not take, which would stop the agent for good.
bool suits_providers(JsonView schema) {
  const auto is_at_top = [&](const char* keyword) { return bool(schema[keyword]); };
  const auto is_plain = [](const json::key_value_pair& property) {
    const std::string_view name = property.key();
    return !name.empty() && name.size() <= kMaxPropertyBytes && property.value().is_object() &&
           std::ranges::all_of(name, [](char letter) {
             return is_alphanumeric(letter) || std::string_view("_.-").contains({&letter, 1});
           });
  };
  return schema["type"] == "object" &&
         std::ranges::none_of(std::array{"oneOf", "anyOf", "allOf", "not", "enum", "$ref"}, is_at_top) &&
         std::ranges::all_of(schema["properties"].object(), is_plain) && !has_untyped_array(schema) &&
         (!schema["required"] || schema["required"].value().is_array());
}

json::object describe_loan(const Loan& loan, PinnedTool tool) {
  tool.input_schema.as_object()["properties"] = json::object(JsonView(tool.input_schema)["properties"].object());
  return {{"name", loan.name},
          {"description", fmt::format("From the MCP server {}, in its words: {}", loan.connection->slug(),
                                      tool.description.empty() ? tool.name : tool.description)},
          {"inputSchema", std::move(tool.input_schema)}};
}

}  // namespace

json::array list_lent_tools(Database& db, const Request& request) {
  const auto connections = servers_for(db, request);
  json::array listed;
  size_t bytes = 0;
  for (const auto& loan : loans_of(db, connections)) {
    auto tool = pinned_tool(db, *loan.connection, loan.tool);
    if (!suits_providers(tool.input_schema)) continue;
    auto described = describe_loan(loan, std::move(tool));
    bytes += json::serialize(described).size();
    if (listed.size() == kMaxListed || bytes > kMaxListedBytes) break;
    listed.emplace_back(std::move(described));
  }
  return listed;
}

std::optional<json::object> find_lent_tool(Database& db, const Request& request, std::string_view name) {
  const auto connections = servers_for(db, request);
  const auto loans = loans_of(db, connections);
  const auto loan = std::ranges::find(loans, name, &Loan::name);
  if (loan == loans.end()) return std::nullopt;
  return json::object{{"connection", loan->connection->slug()}, {"tool", loan->tool}};
}

}  // namespace karsa
