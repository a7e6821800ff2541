#include "cli/client.hpp"

#include <netinet/in.h>
#include <poll.h>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include <cstring>
#include <thread>

#include "base/enums.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/utf8.hpp"
#include "cli/fence.hpp"

namespace karsa::cli {
namespace {

namespace http = boost::beast::http;

constexpr auto kLongestRestart = std::chrono::seconds(60);

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string token_given() {
  std::string token(trim(without_bom(variable("KARSA_TOKEN"))));
  if (std::ranges::any_of(token, [](unsigned char letter) { return letter <= ' ' || letter > '~'; }))
    fail(Reason::invalid, "KARSA_TOKEN has signs that no token has; set it to the token alone");
  return token;
}

std::string request_head(std::string_view method, std::string_view target, std::string_view token) {
  static const auto zone = local_zone_name();
  const bool is_plain = !zone.empty() && std::ranges::all_of(zone, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/_+-").find(static_cast<char>(letter)) != std::string_view::npos;
  });
  return fmt::format("{} {} HTTP/1.1\r\nHost: karsa\r\n{}{}", method, target,
                     token.empty() ? "" : fmt::format("Authorization: Bearer {}\r\n", token),
                     is_plain ? fmt::format("Karsa-Timezone: {}\r\n", zone) : "");
}

Error error_in(JsonView error) {
  Error::Data data;
  for (const auto& [name, value] : error["data"].object()) data.emplace(name, JsonView(value).text());
  return {enum_named<Reason>(error["data"]["reason"].text()).value_or(Reason::internal), error["message"].string(),
          std::move(data)};
}

}  // namespace

Endpoint Endpoint::from_environment(std::string host) {
  constexpr std::string_view kLoopback = "http://127.0.0.1:";
  if (host.empty()) host = variable("KARSA_HOST");
  const auto named = variable("KARSA_SOCKET");
  const auto socket = named.empty() ? Layout{}.socket() : fs::path(named);
  if (!host.empty()) return {.socket = socket, .tunnel = Tunnel(host, socket), .token = token_given()};
  const auto base = variable("KARSA_API_BASE");
  if (!named.empty() || base.empty()) return {.socket = socket, .token = token_given()};
  const auto path = std::min(base.find('/', kLoopback.size()), base.size());
  const auto port = base.starts_with(kLoopback)
                        ? to_number<uint16_t>(base.substr(kLoopback.size(), path - kLoopback.size()))
                        : std::nullopt;
  if (!port) fail(Reason::invalid, "KARSA_API_BASE is not what a sandbox sets it to; unset it");
  return {.gateway_port = *port, .gateway_path = base.substr(path)};
}

Fd Endpoint::connect() const {
  if (tunnel) return tunnel->connect();
  if (is_sandbox()) {
    Fd connection(check(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(gateway_port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    check(::connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "reach Karsa");
    return connection;
  }
  Fd connection = connect_unix(socket, SOCK_STREAM);
  if (connection) return connection;
  const auto* advice = errno == EACCES ? "cannot be reached" : "is not running";
  throw ConnectionLost(Reason::unavailable, fmt::format("Karsa {} ({}: {}). Start it with `sudo karsa start`.", advice,
                                                        socket.string(), std::strerror(errno)));
}

std::string Endpoint::base(std::string_view project) const {
  if (project.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") !=
      std::string_view::npos) {
    fail(Reason::invalid, "'{}' is not a project's slug or id; `karsa project list` shows them", project);
  }
  return project.empty() ? gateway_path : fmt::format("{}/project/{}", gateway_path, project);
}

void HttpClient::send(std::string_view method, std::string_view target, std::string_view body,
                      std::string_view more_headers) {
  send_bytes(fmt::format("{}Content-Length: {}\r\n{}\r\n{}", request_head(method, target, token_), body.size(),
                         more_headers, body));
}

void HttpClient::send_in_pieces(std::string_view method, std::string_view target,
                                const std::function<std::string()>& next_piece) {
  for (bool more = send_bytes(request_head(method, target, token_) + "Transfer-Encoding: chunked\r\n\r\n"); more;) {
    const auto piece = next_piece();
    more = send_bytes(fmt::format("{:x}\r\n{}\r\n", piece.size(), piece)) && !piece.empty();
  }
}

// If the daemon has hung up, it has usually said why; `receive` reads that.
bool HttpClient::send_bytes(std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto sent = retry_interrupted([&] { return ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL); });
    if (sent < 0) return false;
    bytes.remove_prefix(static_cast<size_t>(sent));
  }
  return true;
}

std::string HttpClient::read_some() {
  std::array<char, 65536> chunk;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it
  const auto size = retry_interrupted([&] { return ::read(fd(), chunk.data(), chunk.size()); });
  return {chunk.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

std::string HttpClient::receive() { return receive(Extent::whole); }
std::string HttpClient::receive_head() { return receive(Extent::head); }

std::string HttpClient::receive(Extent extent) {
  http::response_parser<http::string_body> parser;
  parser.body_limit(UINT64_MAX);
  std::string unparsed;
  while (!parser.is_done()) {
    boost::system::error_code error = http::error::need_more;
    if (!unparsed.empty()) unparsed.erase(0, parser.put(boost::asio::buffer(unparsed), error));
    if (extent == Extent::head && parser.is_header_done() && parser.get().result_int() < 400) return unparsed;
    if (!error) continue;
    const auto more = error == http::error::need_more ? read_some() : "";
    if (more.empty()) lost();
    unparsed += more;
  }
  if (parser.get().result_int() >= 400) result_of(parser.get().body());
  return std::move(parser.get().body());
}

void HttpClient::lost() const {
  if (tunnel_) tunnel_->explain_silence();
  throw ConnectionLost(Reason::unavailable,
                       "Karsa closed the connection before it answered; `karsa status` shows whether it is running");
}

json::value result_of(std::string_view reply) {
  auto parsed = parse_json_or_null(reply);
  const auto error = JsonView(parsed)["error"];
  if (const auto source = (error ? error["data"] : JsonView(parsed))["outside"]) open_fence(source.text());
  if (error) throw error_in(error);
  if (!JsonView(parsed).object().contains("result"))
    fail(Reason::internal, "the reply is not Karsa's; check KARSA_SOCKET");
  return std::move(parsed.at("result"));
}

json::value to_reply(const Error& error) {
  json::object data{{"reason", name_of(error.reason())}};
  for (const auto& [name, value] : error.data()) data[name] = value;
  return json::object{{"error", json::object{{"message", to_utf8(error.what())}, {"data", data}}}};
}

EventFeed::EventFeed(Endpoint endpoint, std::string project, std::string chat, std::string cursor)
    : endpoint_(std::move(endpoint)), project_(std::move(project)), chat_(std::move(chat)), cursor_(std::move(cursor)) {
  open();
}

void EventFeed::open() {
  http_.emplace(endpoint_);
  http_->send("GET", fmt::format("{}/events{}{}", endpoint_.base(project_), chat_.empty() ? "" : "?chat=", chat_), "",
              cursor_.empty() ? "" : fmt::format("Last-Event-ID: {}\r\n", cursor_));
  unread_ = http_->receive_head();
  lines_ = {};
}

void EventFeed::reopen() {
  const auto deadline = std::chrono::steady_clock::now() + kLongestRestart;
  for (;;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    try {
      return open();
    } catch (const ConnectionLost&) {
      if (std::chrono::steady_clock::now() > deadline) throw;
    }
  }
}

EventFeed::Readable EventFeed::wait(int other, int timeout_ms) const {
  if (has_unread()) return {true, false};
  std::array watched{pollfd{http_->fd(), POLLIN, 0}, pollfd{other, POLLIN, 0}};
  const int ready = ::poll(watched.data(), watched.size(), timeout_ms);
  if (errno != EINTR) check(ready, "wait for Karsa");
  return {watched[0].revents != 0, watched[1].revents != 0};
}

std::vector<json::value> EventFeed::read() {
  const auto chunk = has_unread() ? std::exchange(unread_, {}) : http_->read_some();
  if (chunk.empty()) reopen();
  std::vector<json::value> events;
  // The cursor moves on only once its event has arrived whole.
  lines_.feed(chunk, [&](std::string_view line) {
    if (line.starts_with("id: ")) return void(frame_id_ = line.substr(4));
    if (line.starts_with("event: ")) return;
    if (line.starts_with("data: ")) events.push_back(parse_json_or_null(line.substr(6)));
    if (!frame_id_.empty()) cursor_ = std::exchange(frame_id_, {});
  });
  return events;
}

}  // namespace karsa::cli
