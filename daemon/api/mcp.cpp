#include "api/mcp.hpp"

#include "base/enums.hpp"
#include "base/mcp_wire.hpp"
#include "base/outside_text.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

using Done = std::function<void(std::string)>;

constexpr std::array<std::string_view, 14> kEverydayOps{"karsa/task/create",  "karsa/task/list",
                                                        "karsa/task/update",  "karsa/message/create",
                                                        "karsa/message/list", "karsa/notification/create",
                                                        "karsa/today/get",    "karsa/memory/create",
                                                        "karsa/question/ask", "karsa/agent/request-access",
                                                        "karsa/sqldb/query",  "karsa/sqldb/exec",
                                                        "karsa/http/request", "karsa/agent/send"};
constexpr size_t kMaxResultBytes = size_t{256} * 1024;
constexpr size_t kMaxFoundOps = 8;

std::string tool_name(std::string_view op) {
  return replace_all(replace_all(std::string(op.substr(op.find('/') + 1)), "/", "_"), "-", "_");
}

// The fields of the op's collection that a caller can set.
json::object settable_fields(const Registry& registry, const Op& op) {
  json::object fields;
  for (const JsonView collection : registry.collections()) {
    if (collection["name"] != op.collection) continue;
    for (const auto& [name, field] : collection["fields"]["properties"].object()) {
      if (!JsonView(field)["readOnly"]) fields[name] = field;
    }
  }
  return fields;
}

json::object describe_tool(const Registry& registry, const Op& op) {
  auto schema = schema_of(op.params);
  if (auto* frontmatter = schema["properties"].as_object().if_contains("frontmatter"))
    frontmatter->as_object()["properties"] = settable_fields(registry, op);
  return {{"name", tool_name(op.name)}, {"description", op.help}, {"inputSchema", std::move(schema)}};
}

json::array list_tools(const Registry& registry) {
  json::array tools;
  for (const auto name : kEverydayOps) {
    const auto& op = registry.find(name);
    auto tool = describe_tool(registry, op);
    if (op.mode == Mode::read) tool["annotations"] = json::object{{"readOnlyHint", true}};
    tools.emplace_back(std::move(tool));
  }
  tools.push_back(json::object{
      {"name", "find_ops"},
      {"description",
       "Find Karsa's other ops, with their params: agents, chats, runs, files, fns, subscribers, usage and more."},
      {"inputSchema", schema_of({{.name = "query", .help = "Words to look for. Without any, the names of all ops."}})},
      {"annotations", json::object{{"readOnlyHint", true}}}});
  tools.push_back(
      json::object{{"name", "call_op"},
                   {"description", "Call any op that find_ops shows."},
                   {"inputSchema", schema_of({{.name = "method", .help = "Such as karsa/user/list.", .required = true},
                                              {.name = "params", .type = JsonType::object}})}});
  return tools;
}

json::value find_ops(const Registry& registry, const Caller& caller, std::string_view query) {
  const auto lowered = to_lower(trim(query));
  std::multimap<int, const Op*, std::greater<>> ranked;
  json::array found;
  for (const auto& [name, op] : registry.all()) {
    if (op.mode == Mode::session || (caller.is_person() ? op.access == Access::agents : op.access >= Access::people))
      continue;
    if (lowered.empty()) found.emplace_back(name);
    int score = 0;
    for (const auto word : split(lowered, ' '))
      score += word.empty() ? 0 : name.contains(word) ? 3 : to_lower(op.help).contains(word) ? 1 : 0;
    if (score > 0) ranked.emplace(score, &op);
  }
  for (const auto& [score, op] : ranked) {
    if (found.size() == kMaxFoundOps) break;
    found.push_back(json::object{
        {"method", op->name}, {"description", op->help}, {"params", describe_tool(registry, *op)["inputSchema"]}});
  }
  return found;
}

std::string as_json(JsonView result) { return json::serialize(result.value()); }

// As the lending server would have given it.
std::string as_lent(JsonView result) {
  return result["_note"] ? fmt::format("{}\n{}", result["_note"].text(), result["text"].text())
                         : result["text"].string();
}

std::string tool_result(const json::value& id, const Reply& reply, std::string (*text_of)(JsonView) = as_json) {
  const auto* error = std::get_if<Error>(&reply);
  auto text = error != nullptr ? fmt::format("{}: {}", name_of(error->reason()), error->what())
                               : text_of(std::get<Answer>(reply).result);
  if (text.size() > kMaxResultBytes)
    text = fmt::format("{}\n[Cut at 256 KiB. Ask for less at once.]", first_bytes(text, kMaxResultBytes));
  const auto source = error == nullptr                         ? std::get<Answer>(reply).foreign_source
                      : error->data().contains(kOutsideSource) ? error->data().at(kOutsideSource)
                                                               : "";
  if (!source.empty()) text = fenced(text, source);
  return mcp::success(id, mcp::text_result(text, error != nullptr));
}

std::string no_such_tool(const json::value& id, std::string_view name) {
  return mcp::failure(id, mcp::Fault::bad_params,
                      fmt::format("there is no tool '{}'; find_ops lists the ops", excerpt(name, 60)));
}

// Karsa's own are listed even where the caller's project cannot be entered.
void send_tools(const Registry& registry, const Lender& lender, const Request& request, const json::value& id,
                Done done) {
  const auto tools = std::make_shared<json::array>(list_tools(registry));
  lender.store.read(
      [tools, request, list = lender.list](Transaction& tx) {
        for (auto& lent : list(tx.db, request)) tools->push_back(std::move(lent));
      },
      [tools, id, done = std::move(done)](const std::exception_ptr& /*failure*/) {
        done(mcp::success(id, {{"tools", std::move(*tools)}}));
      },
      request.caller.user);
}

void call_lent_tool(Gate& gate, const Lender& lender, const Request& common, const json::value& id, JsonView params,
                    Done done) {
  const auto found = std::make_shared<std::optional<json::object>>();
  const auto name = params["name"].string();
  lender.store.read([found, common, name, find = lender.find](Transaction& tx) { *found = find(tx.db, common, name); },
                    [&gate, found, request = common, id, name, arguments = params["arguments"].value(),
                     done = std::move(done)](const std::exception_ptr& failure) mutable {
                      if (failure) return done(tool_result(id, to_error(failure)));
                      if (!*found) return done(no_such_tool(id, name));
                      request.method = "karsa/tool/call";
                      request.params = std::move(**found);
                      request.params["arguments"] = arguments.is_null() ? json::object{} : std::move(arguments);
                      gate.call(std::move(request),
                                [id, done](const Reply& reply) { done(tool_result(id, reply, as_lent)); });
                    },
                    common.caller.user);
}

void call_tool(Gate& gate, const Lender& lender, Request request, const json::value& id, JsonView params, Done done) {
  const auto name = params["name"].text();
  auto arguments = params["arguments"];
  if (name.contains("__")) return call_lent_tool(gate, lender, request, id, params, std::move(done));
  if (name == "find_ops")
    return done(tool_result(id, Answer{find_ops(gate.registry(), request.caller, arguments["query"].text())}));
  if (name == "call_op") {
    request.method = arguments["method"].text();
    arguments = arguments["params"];
  } else {
    const auto& ops = gate.registry().all();
    const auto op = std::ranges::find_if(ops, [&](const auto& entry) { return tool_name(entry.first) == name; });
    if (op == ops.end()) return done(no_such_tool(id, name));
    request.method = op->first;
  }
  if (arguments && !arguments.value().is_object())
    return done(tool_result(id, Error(Reason::invalid, "the params must be an object")));
  request.params = arguments.object();
  gate.call(std::move(request), [id, done = std::move(done)](const Reply& reply) { done(tool_result(id, reply)); });
}

}  // namespace

void serve_mcp(Gate& gate, const Lender& lender, Request common, std::string_view body, Done done) {
  json::value parsed;
  try {
    parsed = parse_json(body, "the request");
  } catch (const Error& error) {
    return done(mcp::failure(nullptr, mcp::Fault::not_json, error.what()));
  }
  const JsonView message(parsed);
  if (!parsed.is_object())
    return done(mcp::failure(nullptr, mcp::Fault::bad_request, "send one JSON-RPC message at a time"));
  if (!message["id"] || !message["method"]) return done("");
  const auto& id = message["id"].value();
  const auto method = message["method"].text();
  if (method == "tools/call") return call_tool(gate, lender, std::move(common), id, message["params"], std::move(done));
  if (method == "tools/list") return send_tools(gate.registry(), lender, common, id, std::move(done));
  if (method == "initialize") return done(mcp::success(id, mcp::greeting(message["params"]["protocolVersion"].text())));
  if (method == "ping") return done(mcp::success(id, {}));
  done(mcp::failure(id, mcp::Fault::no_method, fmt::format("there is no method '{}'", excerpt(method, 60))));
}

}  // namespace karsa
