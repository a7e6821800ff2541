#include "net/ingress_server.hpp"

#include <fcntl.h>
#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/url.hpp>
#include <future>

#include "base/digest.hpp"
#include "base/log.hpp"
#include "base/network_policy.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "features/automation/ingress.hpp"
#include "features/usage/budgets.hpp"

namespace karsa {
namespace {

using asio::ip::tcp;

constexpr size_t kMaxHookBytes = size_t{1} << 20U;
constexpr size_t kMaxConnections = 1024;
constexpr auto kLongestIdle = std::chrono::seconds(30);

[[noreturn]] void no_such_hook() { throw HttpError(http::status::not_found, Reason::not_found, "no such hook"); }

// A trial instance takes any free port, and keeps it, since its URLs hold it.
std::string address_for(const Settings& settings, const Layout& layout) {
  if (!settings.ingress_listen.empty()) return settings.ingress_listen;
  if (layout.root().empty()) return "127.0.0.1:7480";
  return fs::exists(layout.ingress_address()) ? read_file(layout.ingress_address()) : "127.0.0.1";
}

Fd bind_to(asio::io_context& io, const std::string& address) try {
  const auto wanted = parse_destination(address);
  return Fd(
      tcp::acceptor(io, {asio::ip::make_address(wanted.host == "localhost" ? "127.0.0.1" : wanted.host), wanted.port})
          .release());
} catch (const boost::system::system_error& error) {
  fail(Reason::unavailable,
       "Karsa cannot listen for webhooks on {} ({}); set ingress_listen in karsa.conf to a free address and port",
       address, error.code().message());
}

// Senders leave characters such as [ and | unescaped, which a strict parser of URLs refuses.
json::object query_of(std::string_view text) {
  const auto decoded = [](std::string_view part) {
    const auto escaped = boost::urls::make_pct_string_view(part);
    return to_utf8(escaped ? escaped->decode(boost::urls::encoding_opts{true}) : std::string(part));
  };
  json::object query;
  for (const auto param : split(text, '&')) {
    if (param.empty()) continue;
    const auto name = param.substr(0, param.find('='));
    auto& value = query[decoded(name)];
    if (value.is_string()) value = json::array(1, value);
    auto& place = value.is_array() ? value.as_array().emplace_back(nullptr) : value;
    place = decoded(param.substr(std::min(name.size() + 1, param.size())));
  }
  return query;
}

// `rest` is what follows the secret.
Webhook webhook_in(HttpRequest& request, std::string_view rest) {
  const auto path = rest.substr(0, rest.find('?'));
  Webhook hook{std::string(request.method_string()), to_utf8(path),
               query_of(rest.substr(std::min(path.size() + 1, rest.size())))};
  for (const auto& field : request) hook.add_header(field.name_string(), field.value());
  hook.body = std::move(request.body());
  return hook;
}

}  // namespace

IngressServer::IngressServer(AsioLoop& loop, Store& store, Keyring& keyring, const Settings& settings,
                             const Layout& layout, Fd inherited)
    : loop_(loop),
      store_(store),
      keyring_(keyring),
      settings_(settings),
      layout_(layout),
      inherited_(std::move(inherited)),
      writer_(store, (int64_t{settings.max_events_mb} * 2 + 64) << 20U) {}

std::string IngressServer::open() {
  const auto opening = std::make_shared<std::packaged_task<std::string()>>([this] { return listen(); });
  loop_.post([opening] { (*opening)(); });
  const auto address = opening->get_future().get();
  return settings_.public_url.empty() ? "http://" + address : settings_.public_url;
}

std::string IngressServer::listen() {
  if (accepting_) return address_;
  auto listener = inherited_ ? Fd(::fcntl(inherited_.get(), F_DUPFD_CLOEXEC, 0))
                             : bind_to(loop_.io(), address_for(settings_, layout_));
  tcp::endpoint bound;
  auto size = static_cast<socklen_t>(bound.capacity());
  check(::getsockname(listener.get(), bound.data(), &size), "name the listener");
  address_ =
      Destination{bound.address().is_unspecified() ? asio::ip::host_name() : bound.address().to_string(), bound.port()}
          .text();
  if (address_for(settings_, layout_) == "127.0.0.1") replace_file(layout_.ingress_address(), address_);
  accepting_ = loop_.accept_on(std::move(listener), [this](Socket socket) {
    if (connections_ < kMaxConnections) loop_.spawn(serve(std::make_shared<Connection>(loop_, std::move(socket))));
  });
  return address_;
}

void IngressServer::align() try {
  bool is_wanted = static_cast<bool>(inherited_);
  store_.read_here([&](Transaction& tx) { is_wanted = is_wanted || has_any_ingress(tx.db); });
  if (is_wanted) listen();
  if (!is_wanted) accepting_ = nullptr;
} catch (const Error& error) {
  log(Severity::error, error.what());
}

void IngressServer::handle(const Event& event) {
  if (!event.type.starts_with("karsa/ingress/") &&
      !is_one_of(event.type, {"karsa/secret/updated", "karsa/secret/deleted", "karsa/project/deleted"}))
    return;
  hooks_.clear();
  if (event.type.starts_with("karsa/ingress/") || event.type == "karsa/project/deleted") align();
}

Task<> IngressServer::serve(std::shared_ptr<Connection> connection) {
  ++connections_;
  const Watch counted(nullptr, [this](void*) { --connections_; });
  std::optional<HttpError> refusal;
  try {
    for (bool open = true; open;) {
      open = co_await connection->await_request(kLongestIdle);
      if (!open) break;
      co_await connection->read_head();
      co_await serve_request(*connection);
      open = connection->request().keep_alive();
    }
  } catch (const HttpError& error) {
    refusal = error;
  }
  if (refusal) co_await connection->refuse(*refusal);
}

bool IngressServer::Hook::is_within_rate() {
  const auto rate = ingress["rate_limit"].number();
  const auto now = std::chrono::steady_clock::now();
  credit = std::min(rate, credit + rate * std::chrono::duration<double>(now - std::exchange(credited_at, now)).count());
  if (credit < 1) return rate == 0;
  --credit;
  return true;
}

std::shared_ptr<IngressServer::Hook> IngressServer::find_hook(std::string_view uuid, std::string_view secret) {
  auto known = hooks_.find(uuid);
  if (known == hooks_.end()) {
    std::optional<Document> ingress;
    store_.read_here([&](Transaction& tx) { ingress = find_ingress(tx.db, uuid); });
    if (!ingress) no_such_hook();
    known = hooks_.emplace(uuid, std::make_shared<Hook>(Hook{std::move(*ingress)})).first;
  }
  if (!is_same_secret(sha256(secret), known->second->ingress["_secret_hash"].text())) no_such_hook();
  return known->second;
}

Task<> IngressServer::check_signature(Hook& hook, const Webhook& request) {
  if (hook.key.empty()) {
    const auto look_up = [&](auto done) {
      key_reader_.run([this, done, id = SecretId(hook.ingress["secret_id"].text())] {
        try {
          done(keyring_.look_up(id));
        } catch (const std::exception& error) {
          log(Severity::warning, fmt::format("a webhook's signature cannot be checked: {}", error.what()));
          done("");
        }
      });
    };
    hook.key = co_await loop_.wait_for<std::string>(look_up);
  }
  if (hook.key.empty())
    throw HttpError(http::status::service_unavailable, Reason::unavailable, "the signature cannot be checked now");
  if (!is_signed(request, enum_named<Signature>(hook.ingress["signature"].text()).value(), hook.key, system_time()))
    throw HttpError(http::status::unauthorized, Reason::forbidden,
                    "the signature is missing, wrong or over five minutes old");
}

Task<> IngressServer::serve_request(Connection& connection) {
  const std::string_view target = connection.request().target();
  const auto path = target.substr(0, target.find('?'));
  const auto parts = split(path, '/');
  if (!path.starts_with(kHooksPath) || parts.size() < 4) no_such_hook();
  const auto hook = find_hook(parts[2], parts[3]);
  // What a link preview or a health check sends is no event.
  if (connection.request().method() == http::verb::head || connection.request().method() == http::verb::options)
    throw HttpError(http::status::method_not_allowed, Reason::invalid, "use POST");
  if (!hook->is_within_rate())
    throw HttpError(http::status::too_many_requests, Reason::unavailable,
                    fmt::format("this hook takes {} requests a second", hook->ingress["rate_limit"].integer()));
  Charge charge(allowance_);
  co_await connection.read_body(kMaxHookBytes, charge);
  auto request =
      webhook_in(connection.request(), target.substr(kHooksPath.size() + parts[2].size() + 1 + parts[3].size()));
  // Proxies repeat the URL in headers of their own.
  for (auto& header : request.headers) {
    if (JsonView(header.value()).text().contains(parts[3]))
      header.value() = replace_all(JsonView(header.value()).string(), parts[3], "[secret]");
  }
  if (hook->ingress["signature"]) co_await check_signature(*hook, request);
  if (auto challenge = challenge_in(request); !challenge.empty())
    co_return co_await connection.respond(http::status::ok, std::move(challenge), "text/plain");
  const auto delivery = delivery_id(request);
  co_await record(hook->ingress, delivery, to_payload(parts[2], std::move(request)));
  co_await connection.respond(http::status::accepted, "{}");
}

Task<> IngressServer::record(const Document& ingress, std::string_view delivery, json::object payload) {
  const auto commit = [&](auto done) { writer_.add({ingress, delivery, std::move(payload), done}); };
  const auto failure = co_await loop_.wait_for<std::optional<Error>>(commit);
  if (!failure) co_return;
  if (failure->reason() == Reason::not_found) no_such_hook();
  if (const auto now = std::chrono::steady_clock::now(); now >= next_warning_) {
    next_warning_ = now + std::chrono::minutes(1);
    log(Severity::warning, fmt::format("webhooks are turned away: {}", failure->what()));
  }
  throw HttpError(http::status::service_unavailable, Reason::unavailable, "it could not be stored; try again later");
}

}  // namespace karsa
