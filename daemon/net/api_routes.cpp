#include "net/api_routes.hpp"

#include <poll.h>
#include <boost/url/parse_query.hpp>

#include "api/mcp.hpp"
#include "api/rpc.hpp"
#include "base/mcp_wire.hpp"
#include "base/text.hpp"
#include "features/guests/grants.hpp"
#include "features/time/zone.hpp"
#include "features/tools/lending.hpp"
#include "net/exec_stream.hpp"

namespace karsa {
namespace {

// Room for an image of 10 MB in base64.
constexpr size_t kMaxRequestBytes = size_t{16} << 20U;

HttpError as_http(const Error& error) {
  const auto status = error.reason() == Reason::not_found     ? http::status::not_found
                      : error.reason() == Reason::forbidden   ? http::status::forbidden
                      : error.reason() == Reason::unavailable ? http::status::service_unavailable
                                                              : http::status::bad_request;
  return {status, error.reason(), error.what()};
}

// Splits "/project/shop/rpc" into the project and "/rpc".
std::pair<std::string_view, std::string_view> split_base(std::string_view path) {
  constexpr std::string_view kPrefix = "/project/";
  if (!path.starts_with(kPrefix)) return {"", path};
  path.remove_prefix(kPrefix.size());
  const auto slash = std::min(path.find('/'), path.size());
  return {path.substr(0, slash), path.substr(slash)};
}

http::verb verb_for(std::string_view route) {
  if (is_one_of(route, {"/rpc", "/mcp", "/exec"})) return http::verb::post;
  if (route == "/files") return http::verb::put;
  if (route == "/events" || route.starts_with("/files/")) return http::verb::get;
  throw HttpError(http::status::not_found, Reason::not_found,
                  "no such path; below <base> there are /rpc, /mcp, /events, /exec and /files");
}

std::string file_name_in(std::string_view query) {
  const auto params = boost::urls::parse_query(query);
  if (!params || !params->contains("name"))
    fail(Reason::invalid, "give the file's name, percent-encoded: <base>/files?name=NAME");
  return (*params->find("name")).value.decode();
}

struct StreamStart {
  ProjectId project;
  Cursor after;
  ChatId chat;
};

Cursor parse_cursor(std::string_view text, Cursor latest) {
  const auto number = to_number<int64_t>(text);
  if (!number || *number < 0 || Cursor{*number} > latest)
    fail(Reason::invalid, "the cursor must be 0, or the `id` of an earlier event");
  return Cursor{*number};
}

StreamStart find_stream_start(Database& db, const Request& request, std::string_view query,
                              std::string_view last_event_id) {
  const auto latest = latest_cursor(db);
  StreamStart start{enter_project(db, request.caller, request.project), latest, {}};
  if (!start.project) start.project = private_space_of(request.caller.user);
  const auto params = boost::urls::parse_query(query);
  if (!params) fail(Reason::invalid, "the query is not well-formed");
  for (const auto& param : *params) {
    if (param.key == "cursor") {
      start.after = parse_cursor(param.value, latest);
    } else if (param.key == "chat") {
      const auto chat = resolve_document(db, in_collection(start.project, "chat"), param.value);
      if (!chat) fail(Reason::not_found, "there is no such chat in this project");
      start.chat = ChatId(chat->id);
    } else if (!param.key.empty()) {
      fail(Reason::invalid, "unknown param `{}`; known are: cursor, chat", excerpt(param.key, 60));
    }
  }
  if (!last_event_id.empty()) start.after = parse_cursor(last_event_id, latest);
  return start;
}

}  // namespace

Task<bool> ApiRoutes::serve(std::shared_ptr<Connection> connection, Caller caller, std::string target) {
  const auto& head = connection->request();
  const auto question_mark = std::min(target.find('?'), target.size());
  const auto [project, route] = split_base(std::string_view(target).substr(0, question_mark));
  // They are quoted in errors, which must stay UTF-8.
  const auto verb =
      verb_for(std::ranges::any_of(target, [](unsigned char letter) { return letter > '~'; }) ? "" : route);
  if (head.method() != verb)
    throw HttpError(http::status::method_not_allowed, Reason::invalid,
                    fmt::format("use {} for this path", std::string_view(http::to_string(verb))));
  // A web page that an agent opens could otherwise post to the loopback port. MCP has a server accept its own
  // origin, and serve_mcp checks the Host.
  const bool is_own_origin = route == "/mcp" && caller.is_agent() &&
                             head[http::field::origin] == "http://" + std::string(head[http::field::host]);
  if (head.count(http::field::origin) > 0 && !is_own_origin)
    throw HttpError(http::status::forbidden, Reason::forbidden, "requests from a browser are not served");
  Charge charge(allowances_[caller.user]);
  if (route != "/files") co_await connection->read_body(kMaxRequestBytes, charge);
  if (const auto zone = head["Karsa-Timezone"]; !zone.empty() && caller.is_person() && Zone::find(zone))
    caller.timezone = zone;
  Request request{.caller = std::move(caller), .project = std::string(project)};
  request.has_left = [socket = connection->socket().native_handle()] {
    pollfd hung_up{socket, POLLRDHUP, 0};
    return ::poll(&hung_up, 1, 0) > 0;
  };
  if (route == "/rpc") {
    co_await serve_rpc(*connection, std::move(request), charge);
  } else if (route == "/mcp") {
    co_await serve_mcp(*connection, std::move(request));
  } else {
    auto streaming = serve_stream(connection, std::move(request), std::string(route),
                                  target.substr(std::min(question_mark + 1, target.size())));
    co_await std::move(streaming);
    co_return false;
  }
  co_return head.keep_alive();
}

Task<> ApiRoutes::serve_stream(std::shared_ptr<Connection> connection, Request request, std::string route,
                               std::string query) {
  auto streaming = route == "/events" ? serve_events(*connection, request, query)
                   : route == "/exec" ? serve_exec(connection, request)
                                      : Task<>();
  try {
    if (route == "/files") streaming = files_.put(*connection, request, file_name_in(query));
    if (route.starts_with("/files/")) streaming = files_.get(*connection, request, route.substr(route.rfind('/') + 1));
    co_await std::move(streaming);
  } catch (const HttpError&) {
    throw;
  } catch (const Error& error) {
    throw as_http(error);
  }
}

Task<> ApiRoutes::serve_mcp(Connection& connection, Request request) {
  const auto& head = connection.request();
  // A page that has had its own name pointed at this address still sends that name.
  const auto host = to_lower(head[http::field::host]);
  if (request.caller.is_agent() && !is_one_of(host.substr(0, host.rfind(':')), {"127.0.0.1", "localhost"}))
    throw HttpError(http::status::forbidden, Reason::forbidden, "the Host must be 127.0.0.1 or localhost");
  const auto revision = head["MCP-Protocol-Version"];
  if (!revision.empty() && !mcp::is_known_revision(revision) && !head.body().contains("server/discover"))
    throw HttpError(http::status::bad_request, Reason::invalid,
                    "this MCP-Protocol-Version is not served; use the one that `initialize` gave");
  const Lender lender{store_, list_lent_tools, find_lent_tool};
  const auto start = [&](auto done) { karsa::serve_mcp(gate_, lender, std::move(request), head.body(), done); };
  auto reply = co_await connection.loop().wait_for<std::string>(start);
  const auto status = reply.empty() ? http::status::accepted : http::status::ok;
  co_await connection.respond(status, std::move(reply));
}

Task<> ApiRoutes::serve_rpc(Connection& connection, Request request, Charge& charge) {
  request.idempotency_key = connection.request()["Idempotency-Key"];
  const auto start = [&](auto done) {
    karsa::serve_rpc(gate_, std::move(request), connection.request().body(), charge, done);
  };
  auto reply = co_await connection.loop().wait_for<std::string>(start);
  co_await connection.respond(http::status::ok, std::move(reply));
}

Task<> ApiRoutes::serve_events(Connection& connection, Request request, std::string query) {
  if (!request.caller.is_person()) {
    // Following events is reading them, to policy, permissions and the audit log.
    auto reading = request;
    reading.method = "karsa/event/list";
    reading.params["limit"] = 0;
    co_await call_gate(connection.loop(), gate_, std::move(reading));
  }
  StreamStart start{};
  store_.read_here([&](Transaction& tx) {
    // A grant that ended since the call above has already closed its streams.
    if (request.caller.is_guest) require_live_grant(tx, request.caller);
    start = find_stream_start(tx.db, request, query, connection.request()["Last-Event-ID"]);
  });
  co_await events_.serve(connection, request.caller, start.project, start.after, start.chat);
}

Task<> ApiRoutes::serve_exec(std::shared_ptr<Connection> connection, Request request) {
  request.method = "karsa/agent/exec";
  request.opens_session = true;
  const auto params = parse_json(connection->request().body(), "the request");
  request.params = JsonView(params).object();
  const auto started = co_await call_gate(connection->loop(), gate_, std::move(request));
  Document run;
  store_.read_here([&](Transaction& tx) { run = get_document(tx.db, JsonView(started)["id"].text()); });
  std::vector<std::string> command;
  param::take(JsonView(params)["command"], command);
  co_await serve_exec_stream(connection, runner_, std::move(run), std::move(command));
}

}  // namespace karsa
