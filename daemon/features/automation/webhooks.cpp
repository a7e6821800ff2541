#include "features/automation/webhooks.hpp"

#include "base/base64.hpp"
#include "base/digest.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "features/automation/events.hpp"

namespace karsa {
namespace {

// Both Stripe and Slack sign the time, so that a request cannot be replayed for long.
bool is_recent(std::string_view seconds, Time now) {
  const auto sent = to_number<uint32_t>(seconds);
  return sent && std::chrono::abs(now - Time(std::chrono::seconds(*sent))) <= std::chrono::minutes(5);
}

bool is_signed_by_stripe(const Webhook& hook, std::string_view key, Time now) {
  const auto parts = split(hook.header("stripe-signature"), ',');
  const auto time = std::ranges::find_if(parts, [](std::string_view part) { return trim(part).starts_with("t="); });
  if (time == parts.end() || !is_recent(trim(*time).substr(2), now)) return false;
  const auto expected = "v1=" + hmac_sha256(key, fmt::format("{}.{}", trim(*time).substr(2), hook.body));
  return std::ranges::any_of(parts, [&](std::string_view part) { return is_same_secret(trim(part), expected); });
}

bool is_text(std::string_view content_type) {
  const auto type = to_lower(trim(content_type.substr(0, content_type.find(';'))));
  return type.empty() || type.starts_with("text/") || type.ends_with("json") || type.ends_with("xml") ||
         type == "application/x-www-form-urlencoded";
}

}  // namespace

void Webhook::add_header(std::string_view name, std::string_view value) {
  const auto key = to_lower(name);
  if (is_one_of(key, {"cookie", "authorization", "proxy-authorization", "x-gitlab-token", "x-api-key", "x-original-uri",
                      "x-forwarded-uri"}))
    return;
  auto& joined = headers[key];
  joined = joined.is_null() ? to_utf8(value) : fmt::format("{}, {}", JsonView(joined).text(), to_utf8(value));
}

bool is_signed(const Webhook& hook, Signature kind, std::string_view key, Time now) {
  if (kind == Signature::github)
    return is_same_secret(hook.header("x-hub-signature-256"), "sha256=" + hmac_sha256(key, hook.body));
  if (kind == Signature::stripe) return is_signed_by_stripe(hook, key, now);
  const auto time = hook.header("x-slack-request-timestamp");
  return is_recent(time, now) && is_same_secret(hook.header("x-slack-signature"),
                                                "v0=" + hmac_sha256(key, fmt::format("v0:{}:{}", time, hook.body)));
}

std::string delivery_id(const Webhook& hook) {
  constexpr size_t kLongest = 200;
  const auto stored = [](std::string_view id) { return id.size() > kLongest ? sha256(id) : std::string(id); };
  for (const auto* name : {"x-github-delivery", "x-gitea-delivery", "idempotency-key", "webhook-id", "svix-id",
                           "x-shopify-webhook-id", "linear-delivery"}) {
    if (!hook.header(name).empty()) return stored(hook.header(name));
  }
  const bool is_stripes = !hook.header("stripe-signature").empty();
  if (!is_stripes && hook.header("x-slack-signature").empty()) return "";
  return stored(JsonView(parse_json_or_null(hook.body))[is_stripes ? "id" : "event_id"].text());
}

std::string challenge_in(const Webhook& hook) {
  if (hook.header("x-slack-signature").empty()) return "";
  const auto body = parse_json_or_null(hook.body);
  return JsonView(body)["type"] == "url_verification" ? JsonView(body)["challenge"].string() : "";
}

json::object to_payload(std::string_view uuid, Webhook hook) {
  const auto content_type = std::string(hook.header("content-type"));
  const bool as_text = is_text(content_type) && to_utf8(hook.body) == hook.body;
  json::object payload{{"ingress_id", uuid},
                       {"method", hook.method},
                       {"path", hook.path},
                       {"content_type", content_type},
                       {"body_encoding", as_text ? "text" : "base64"}};
  payload["query"] = std::move(hook.query);
  payload["headers"] = std::move(hook.headers);
  payload["body"] = as_text ? hook.body : to_base64(hook.body);
  return payload;
}

std::optional<Error> record_webhook(Transaction& tx, const Document& ingress, std::string_view delivery,
                                    json::object payload, int64_t most_bytes) {
  {
    auto rows =
        tx.db.query("SELECT events FROM stored_bytes WHERE EXISTS (SELECT 1 FROM document WHERE id = ?)", {ingress.id});
    if (!rows.next()) return Error(Reason::not_found, "no such hook");
    if (rows.integer(0) > most_bytes) {
      // Pruning follows events, and a log that takes none would stay full.
      tx.announce({}, "karsa/webhook/refused", nullptr);
      return Error(Reason::unavailable, "too many events wait; see `karsa subscriber list`, or raise max_events_mb");
    }
  }
  if (!delivery.empty() &&
      tx.db.execute("INSERT OR IGNORE INTO seen_delivery VALUES (?, ?, ?)", {ingress.slug(), delivery, tx.now}) == 0)
    return std::nullopt;
  tx.cause = {.outside = true};
  tx.emit(ingress.project, std::string(kIngressEvent), std::move(payload));
  return std::nullopt;
}

}  // namespace karsa
