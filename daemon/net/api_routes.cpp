#include "net/api_routes.hpp"

#include <boost/url/parse_query.hpp>

#include "api/rpc.hpp"
#include "base/text.hpp"
#include "net/exec_stream.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxRequestBytes = size_t{8} << 20U;

HttpError as_http(const Error& error) {
  const auto status = error.reason() == Reason::not_found   ? http::status::not_found
                      : error.reason() == Reason::forbidden ? http::status::forbidden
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
  if (!start.project) fail(Reason::invalid, "events belong to a project; get /project/<id or slug>/events");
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
  if (std::ranges::any_of(target, [](unsigned char letter) { return letter > '~'; }) ||
      (route != "/rpc" && route != "/events" && route != "/exec")) {
    throw HttpError(http::status::not_found, Reason::not_found,
                    "no such path; there are <base>/rpc, <base>/events and <base>/exec");
  }
  if (head.method() != (route == "/events" ? http::verb::get : http::verb::post)) {
    throw HttpError(http::status::method_not_allowed, Reason::invalid,
                    "use GET for <base>/events, and POST for the others");
  }
  // A web page that an agent opens could otherwise post to the loopback port.
  if (head.count(http::field::origin) > 0)
    throw HttpError(http::status::forbidden, Reason::forbidden, "requests from a browser are not served");
  Charge charge(allowances_[caller.user]);
  co_await connection->read_body(kMaxRequestBytes, charge);
  Request request{.caller = std::move(caller), .project = std::string(project)};
  if (route == "/rpc") {
    co_await serve_rpc(*connection, std::move(request), charge);
    co_return head.keep_alive();
  }
  try {
    if (route == "/events")
      co_await serve_events(*connection, std::move(request), target.substr(std::min(question_mark + 1, target.size())));
    else
      co_await serve_exec(connection, std::move(request));
  } catch (const Error& error) {
    throw as_http(error);
  }
  co_return false;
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
  StreamStart start{};
  store_.read_here([&](Transaction& tx) {
    start = find_stream_start(tx.db, request, query, connection.request()["Last-Event-ID"]);
  });
  co_await events_.serve(connection, request.caller.user, start.project, start.after, start.chat);
}

Task<> ApiRoutes::serve_exec(std::shared_ptr<Connection> connection, Request request) {
  request.method = "karsa/agent/exec";
  request.opens_session = true;
  const auto params = parse_json(connection->request().body(), "the request");
  request.params = JsonView(params).object();
  const auto start = [&](auto done) { gate_.call(std::move(request), done); };
  const auto reply = co_await connection->loop().wait_for<Reply>(start);
  if (const auto* error = std::get_if<Error>(&reply)) throw Error(*error);
  Document run;
  store_.read_here(
      [&](Transaction& tx) { run = get_document(tx.db, JsonView(std::get<json::value>(reply))["id"].text()); });
  std::vector<std::string> command;
  param::take(JsonView(params)["command"], command);
  co_await serve_exec_stream(connection, runner_, std::move(run), std::move(command));
}

}  // namespace karsa
