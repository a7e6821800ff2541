#include "features/connections/http_calls.hpp"

#include <boost/url.hpp>

#include "base/secret_header.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "features/connections/connections.hpp"
#include "features/connections/urls.hpp"
#include "features/services.hpp"

namespace karsa {
namespace {

constexpr std::string_view kMethodHelp = "GET, HEAD, POST, PUT, PATCH or DELETE.";

Document find_api(const Call& call, std::string_view name) {
  auto api = connections().find(call, name);
  if (api["app"])
    fail(Reason::invalid, "{} is a {} connection, which has ops of its own", api.slug(), api["kind"].text());
  return api;
}

// As the most lenient server would read it, so that no spelling slips past a class.
std::string plain_path(std::string_view target) {
  const auto url = boost::urls::parse_origin_form(target);
  if (!url) fail(Reason::invalid, "`path` starts with /, and has spaces and the like percent-encoded");
  std::string plain;
  const auto decoded = to_lower(replace_all(url->path(), "\\", "/"));
  for (auto segment : split(decoded, '/')) {
    segment = segment.substr(0, segment.find(';'));
    if (segment == "." || segment == "..") fail(Reason::invalid, "`path` cannot hold . or .. as a segment");
    if (!segment.empty()) plain += fmt::format("/{}", segment);
  }
  return plain;
}

// Many servers take a field `_method`, in the query or the body, for the method.
bool overrides_method(std::string_view target, JsonView body) {
  const auto has_field = [](std::string_view text) {
    auto plain = "&" + to_lower(text);
    for (const char letter : std::string_view("_method"))
      plain = replace_all(std::move(plain), fmt::format("%{:x}", static_cast<int>(letter)), std::string(1, letter));
    // In a query or a form; in JSON; and as the name of a part, with quotes or without.
    return std::ranges::any_of(std::array{"&_method=", "?_method=", ";_method=", "\"_method\"", "name=_method"},
                               [&](const char* spelling) { return plain.contains(spelling); });
  };
  const auto parsed = parse_json_or_null(body.text());
  return has_field(target) || has_field(body.text()) || body["_method"] || JsonView(parsed)["_method"];
}

std::string from_root(std::string path) { return path.starts_with('/') ? path : "/" + path; }

bool is_read(std::string_view verb) { return is_one_of(verb, {"GET", "HEAD"}); }

void check_method(std::string_view verb) {
  if (!is_one_of(verb, {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}))
    fail(Reason::invalid, "`method` is {}", kMethodHelp);
}

// Servers answer HEAD by running their code for GET.
bool covers_method(JsonView rule, std::string_view verb) {
  const auto named = to_upper(rule["method"].text());
  return named.empty() ? !is_read(verb) : named == verb || (named == "GET" && verb == "HEAD");
}

// People copy a path from the API's manual, which may or may not begin it with that of `base_url`.
bool covers_path(JsonView rule, const Document& api, const std::string& plain) {
  const auto start = plain_path(from_root(rule["path"].string()));
  const std::string_view base = boost::urls::url_view(api["base_url"].text()).encoded_path();
  return plain.starts_with(start) || (plain_path(from_root(std::string(base))) + plain).starts_with(start);
}

struct HttpCall {
  static constexpr OpInfo info{
      "karsa/http/request", Access::members, Mode::write, Base::project,
      "Call an HTTP API that a person has set up as a connection; Karsa adds the key. Gives "
      "`{status, content_type, body}`. A redirect is not followed; `body` says where it leads."};
  static constexpr ActionClass floor = ActionClass::read;
  Param<std::string> connection{"Its slug, from karsa/connection/list."};
  Param<std::string> method{kMethodHelp};
  Param<std::string> path{"Below its `base_url`, with any query."};
  OptionalParam<json::value> body{"Text is sent as it is, and anything else as JSON."};
  OptionalParam<std::string> content_type{"application/json by default."};

  std::string verb() const { return to_upper(trim(*method)); }
  std::string target() const { return from_root(*path); }

  Action assess(const Call& call) const {
    check_method(verb());
    const auto api = find_api(call, *connection);
    const bool overrides = overrides_method(target(), *body ? JsonView(**body) : JsonView());
    auto kind = verb() == "DELETE" || overrides ? ActionClass::destroy
                : is_read(verb()) && !*body     ? ActionClass::read
                                                : ActionClass::send;
    const auto plain = plain_path(target());
    for (const JsonView rule : api["classes"].items()) {
      if (covers_method(rule, verb()) && covers_path(rule, api, plain))
        kind = std::max(kind, enum_named<ActionClass>(rule["class"].text()).value());
    }
    return {kind, fmt::format("{} {}{}", verb(), api["base_url"].text(), target().substr(0, target().find('?')))};
  }

  json::value run(Call& call) const {
    const auto api = find_api(call, *connection);
    begin_use(call, api);
    call.is_unrepeatable = assess(call).kind > ActionClass::read;
    WebRequest request{verb(), api["base_url"].string() + target()};
    if (*body) {
      request.body = body->value().is_string() ? JsonView(**body).string() : json::serialize(**body);
      request.headers.emplace_back("Content-Type", content_type->value_or("application/json"));
    }
    const SecretId secret(api["secret_id"].text());
    return call.then([&services = call.services, request, secret, header = SecretHeader(api["header"].text()),
                      name = api.slug()]() mutable -> Call::Step {
      const auto key = secret ? services.keyring.look_up(secret) : "";
      if (secret) request.headers.emplace_back(header.name(), header.value_with(key));
      const auto reply = services.web.fetch(request);
      const auto hidden = [&](const std::string& text) {
        if (!secret) return to_utf8(text);
        // A redirect would have it percent-encoded.
        const auto encoded = boost::urls::encode(key, boost::urls::unreserved_chars);
        return to_utf8(replace_all(replace_all(text, key, "[key]"), encoded, "[key]"));
      };
      return [name, result = json::object{{"status", reply.status},
                                          {"content_type", hidden(reply.content_type)},
                                          {"body", hidden(reply.body)}}](Call& next) {
        next.outside_source = "the HTTP API " + name;
        return result;
      };
    });
  }
};
BOOST_DESCRIBE_STRUCT(HttpCall, (), (connection, method, path, body, content_type))

}  // namespace

void declare_http_ops(Registry& registry) { registry.add<HttpCall>(); }

void settle_api(Document& connection) {
  if (!connection["base_url"]) fail(Reason::invalid, "a connection needs an `app`, or the `base_url` of an HTTP API");
  connection.frontmatter["base_url"] = checked_base_url(connection["base_url"].text());
  const SecretHeader checked(connection["header"].text());
  for (const JsonView rule : connection["classes"].items()) {
    if (!rule["path"] || rule["tool"])
      fail(Reason::invalid, "each of an HTTP API's `classes` has a `path`, and no `tool`");
    // A rule that can never apply would leave its requests in a lower class, unnoticed.
    if (rule["method"]) check_method(to_upper(rule["method"].text()));
    plain_path(from_root(rule["path"].string()));
  }
}

}  // namespace karsa
