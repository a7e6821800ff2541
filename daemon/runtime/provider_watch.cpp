#include "runtime/provider_watch.hpp"

#include "base/text.hpp"

namespace karsa {
namespace {

constexpr int kMaxUnreachable = 3;
constexpr int kMaxRefusedLogins = 4;
constexpr int kMaxRefusals = 8;

bool is_about_the_key(const ProviderFault& fault) { return fault.status == 401 || fault.status == 403; }

std::string fix_for(const ProviderFault& fault, const HarnessPlan& plan) {
  if (is_about_the_key(fault) && plan.config.auth == Auth::login)
    return "Check that the subscription covers this model.";
  if (is_about_the_key(fault) && !plan.key)
    return fmt::format("It was sent none; use one with `karsa app configure {} --set auth=key`.", plan.app);
  if (is_about_the_key(fault)) {
    return fmt::format(
        "Store a working key with `karsa secret rotate {}`, or pick another with "
        "`karsa app set-key {} --env {} --secret ID`.",
        plan.key, plan.app, plan.manifest->key_variable);
  }
  if (fault.status == 402 || fault.status == 429)
    return "The key is at its rate or spending limit: wait, or raise the limit, then send the message again.";
  if (fault.status >= 500) return "The trouble is on its side: send the message again later.";
  return fmt::format("Check `model` and `base_url` with `karsa app show {}`.", plan.app);
}

}  // namespace

bool ProviderWatch::failed(const ProviderFault& fault, Auth auth) {
  last_ = fault;
  ++faults_in_a_row_;
  // A harness answers this by refreshing its token.
  if (auth == Auth::login && is_unknown_there()) return faults_in_a_row_ >= kMaxRefusedLogins;
  if (fault.kind == ProviderFault::Kind::untrusted || fault.kind == ProviderFault::Kind::keyless ||
      is_about_the_key(fault))
    return true;
  return faults_in_a_row_ >= (fault.kind == ProviderFault::Kind::unreachable ? kMaxUnreachable : kMaxRefusals);
}

std::optional<std::string> ProviderWatch::explain(const HarnessPlan& plan) const {
  if (faults_in_a_row_ == 0) return std::nullopt;
  if (last_.kind == ProviderFault::Kind::keyless) return last_.message;
  const auto& url = plan.config.base_url;
  if (last_.kind == ProviderFault::Kind::unreachable) {
    return fmt::format(
        "the provider at {} cannot be reached ({}). Check the server's network, and `base_url` with `karsa app show "
        "{}`.",
        url, last_.message, plan.app);
  }
  if (last_.kind == ProviderFault::Kind::untrusted) {
    return fmt::format(
        "the certificate of {} is not trusted ({}), so the key was not sent. For a private authority, set ca_file in "
        "karsa.conf.",
        url, last_.message);
  }
  return fmt::format("the provider {} ({}: {}). {}",
                     is_about_the_key(last_) ? "refused the key" : "refused the request", last_.status, last_.message,
                     fix_for(last_, plan));
}

std::optional<Time> ProviderWatch::rests_until(Time now) const {
  if (faults_in_a_row_ == 0 || last_.status != 429) return std::nullopt;
  if (last_.retry_at && *last_.retry_at > now + std::chrono::seconds(5))
    return std::min<Time>(*last_.retry_at, now + std::chrono::days(7));
  // A spent quota comes back with a payment, not within minutes.
  if (to_lower(last_.message).contains("quota")) return now + std::chrono::hours(1);
  return faults_in_a_row_ >= 2 ? std::optional<Time>(now + std::chrono::minutes(1)) : std::nullopt;
}

}  // namespace karsa
