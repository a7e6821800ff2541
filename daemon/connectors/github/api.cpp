#include "connectors/github/api.hpp"

#include <fmt/format.h>

#include <ctime>

#include "base/text.hpp"
#include "base/time.hpp"

namespace karsa::connectors::github {
namespace {

using namespace std::chrono_literals;
using std::chrono::seconds;

constexpr int kPageSize = 100;
constexpr size_t kMaxItems = 3000;

std::optional<Second> parse_time(std::string_view text, const char* format) {
  std::tm parts{};
  if (::strptime(std::string(text).c_str(), format, &parts) == nullptr) return std::nullopt;
  return Second(seconds(::timegm(&parts)));
}

std::string with_query(std::string_view url, std::string_view query) {
  return fmt::format("{}{}{}", url, url.contains('?') ? '&' : '?', query);
}

// Empty on the last page.
std::string next_url(const GhReply& reply) {
  const auto links = reply.header("link");
  const auto end = links.find(R"(>; rel="next")");
  if (end == std::string_view::npos) return "";
  const auto start = links.rfind('<', end) + 1;
  return std::string(links.substr(start, end - start));
}

// REST and GraphQL both have `errors`, and REST also `message`.
std::string complaint_in(const GhReply& reply) {
  const auto parsed = parse_json_or_null(reply.body);
  auto text = JsonView(parsed)["message"].string();
  for (const JsonView error : JsonView(parsed)["errors"].items()) {
    text += text.empty() ? "" : "; ";
    text += error["message"] ? error["message"].string()
            : error["code"]  ? fmt::format("`{}` is {}", error["field"].text(), error["code"].text())
                             : error.string();
  }
  return excerpt(text, 500);
}

// GraphQL says so with the status 200.
bool is_rate_limit(const GhReply& reply) {
  return reply.status == 429 || ((reply.status == 403 || reply.status == 200) && !reply.failure.empty() &&
                                 to_lower(complaint_in(reply)).contains("rate limit"));
}

json::value json_in(const GhReply& reply) {
  auto parsed = parse_json_or_null(reply.body);
  if (!parsed.is_structured()) fail(Reason::unavailable, "GitHub's answer is not whole JSON. {}", reply.failure);
  return parsed;
}

}  // namespace

std::string to_text(Second time) { return replace_all(to_timestamp(time), ".000Z", "Z"); }

Second second_in(JsonView text) { return parse_time(text.text(), "%Y-%m-%dT%H:%M:%S").value_or(Second()); }

RateLimited::RateLimited(Second end)
    : Error(Reason::unavailable, fmt::format("GitHub's rate limit is reached, and nothing was done; try again in {}",
                                             roughly(std::max(end - this_second(), 1s)))),
      until(end) {}

GhReply Api::send(const GhRequest& request) {
  auto& closed_until = request.url == gh_.graphql_url() ? graphql_closed_until_ : rest_closed_until_;
  if (this_second() < closed_until) throw RateLimited(closed_until);
  auto reply = gh_.send(request);
  time_ = parse_time(reply.header("date"), "%a, %d %b %Y %H:%M:%S").value_or(this_second());
  note_limits(reply, closed_until);
  if (is_rate_limit(reply)) throw RateLimited(closed_until);
  return reply;
}

void Api::note_limits(const GhReply& reply, Second& closed_until) {
  const auto number = [&](std::string_view header) { return to_number<int32_t>(reply.header(header)); };
  // A second more, as `this_second` rounds down.
  const auto after = [](seconds wait) { return this_second() + std::clamp<seconds>(wait, 0s, 1h) + 1s; };
  const auto left = number("x-ratelimit-remaining");
  const Second reset(seconds(to_number<uint32_t>(reply.header("x-ratelimit-reset")).value_or(0)));
  if (left && *left < number("x-ratelimit-limit").value_or(0) / 10)
    scarce_until_ = std::max(scarce_until_, after(reset - time_));
  if (left == 0) closed_until = after(reset - time_);
  if (!is_rate_limit(reply) || (left == 0 && !number("retry-after"))) return;
  // A secondary limit is on the account as a whole.
  const auto until = after(seconds(number("retry-after").value_or(60)));
  for (auto* closed : {&rest_closed_until_, &graphql_closed_until_}) *closed = std::max(*closed, until);
}

void Api::refuse(const GhReply& reply) const {
  if (reply.status == 0) fail(Reason::unavailable, "{} gave no answer ({}).", host(), reply.failure);
  const auto said = fmt::format("{} answered {} ({})", host(), reply.status, complaint_in(reply));
  switch (reply.status) {
    case 401: fail(Reason::forbidden, "{}; the token is wrong, revoked or expired", said);
    case 403: fail(Reason::forbidden, "{}; the token may lack a permission, or the organization's consent", said);
    case 404:
    case 410: fail(Reason::not_found, "{}; it is not there, or the token may not see it", said);
    case 301:
    case 307: fail(Reason::conflict, "{}; the repository has moved, so use its new name", said);
    default: fail(reply.status / 100 == 4 ? Reason::invalid : Reason::unavailable, "{}", said);
  }
}

GhReply Api::read(const GhRequest& request) {
  auto reply = send(request);
  if (reply.status != 200) refuse(reply);
  return reply;
}

json::value Api::get(std::string_view path) { return json_in(read({gh_.rest_url() + std::string(path)})); }

Page Api::page(std::string_view path, int64_t number, int64_t size) {
  const auto reply = read({gh_.rest_url() + with_query(path, fmt::format("per_page={}&page={}", size, number))});
  return {json_in(reply).as_array(), !next_url(reply).empty()};
}

json::array Api::all(std::string_view path, std::string_view member) {
  json::array items;
  auto url = gh_.rest_url() + with_query(path, fmt::format("per_page={}", kPageSize));
  for (size_t pages = 0; !url.empty(); ++pages) {
    if (pages * kPageSize >= kMaxItems) fail(Reason::too_large, "GitHub lists over 3,000 of these; open it there");
    if (!url.starts_with(gh_.rest_url())) fail(Reason::unavailable, "{} names a next page outside its API", host());
    const auto reply = read({url});
    const auto parsed = json_in(reply);
    const auto more = (member.empty() ? JsonView(parsed) : JsonView(parsed)[member]).items();
    items.insert(items.end(), more.begin(), more.end());
    url = next_url(reply);
  }
  return items;
}

std::string Api::end_of_text(std::string_view path, size_t bytes) {
  auto reply = read({.url = gh_.rest_url() + std::string(path), .kept_end_bytes = bytes});
  if (!reply.failure.empty()) fail(Reason::unavailable, "the download broke off ({}).", reply.failure);
  return std::move(reply.body);
}

json::value Api::query(std::string_view text, json::object variables) {
  const auto reply = read({gh_.graphql_url(), json::object{{"query", text}, {"variables", std::move(variables)}}});
  const auto parsed = json_in(reply);
  const auto data = JsonView(parsed)["data"];
  if (data.object().empty() || data.object().begin()->value().is_null())
    fail(Reason::unavailable, "{} refused a query ({})", host(), complaint_in(reply));
  return data.value();
}

json::value Api::create(std::string_view path, json::object body) {
  // Gh does not tell whether a request has left. This one is free, and shows whether any can.
  if (const auto probe = send({gh_.rest_url() + "rate_limit"}); probe.status == 0 || probe.status >= 500) refuse(probe);
  const auto reply = send({gh_.rest_url() + std::string(path), std::move(body)});
  if (reply.status / 100 == 3 || reply.status / 100 == 4) refuse(reply);
  auto created = parse_json_or_null(reply.body);
  if (reply.status == 201 && created.is_object()) return created;
  fail(Reason::uncertain, "{} gave no clear answer ({}), and may have acted; look there before you try again.", host(),
       reply.failure.empty() ? fmt::format("HTTP {}", reply.status) : reply.failure);
}

}  // namespace karsa::connectors::github
