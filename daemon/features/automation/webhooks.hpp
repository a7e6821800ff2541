// One request to an ingress: its signature, whether it came before, and the event that it becomes.
#pragma once

#include "base/enums.hpp"
#include "base/error.hpp"
#include "store/documents.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(Signature, github, stripe, slack)

struct Webhook {
  std::string method;
  std::string path;
  json::object query;
  json::object headers;  // by their names in lower case
  std::string body;

  // Leaves out cookies and authorization.
  void add_header(std::string_view name, std::string_view value);
  std::string_view header(std::string_view name) const { return JsonView::member(headers, name).text(); }
};

bool is_signed(const Webhook& hook, Signature kind, std::string_view key, Time now);
// What the sender calls this delivery, and would call its retry; empty if it has no such name.
std::string delivery_id(const Webhook& hook);
// What Slack wants echoed before it sends anything else; empty for any other request.
std::string challenge_in(const Webhook& hook);
json::object to_payload(std::string_view uuid, Webhook hook);

// Returns why not, if the ingress is gone or the log holds more than `most_bytes`.
std::optional<Error> record_webhook(Transaction& tx, const Document& ingress, std::string_view delivery,
                                    json::object payload, int64_t most_bytes);

}  // namespace karsa
