#include "features/notifications/notifiers.hpp"
#include "features/chores/chores.hpp"

#include <boost/url.hpp>

#include "base/base64.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "features/connections/urls.hpp"
#include "features/notifications/notifications.hpp"
#include "features/secrets/secrets.hpp"

namespace karsa {
namespace {

BOOST_DEFINE_ENUM_CLASS(NotifierKind, ntfy, webhook)

constexpr size_t kMaxNtfyBytes = 4000;
constexpr int64_t kMaxNotifiers = 10;

Document test_message() {
  return {"notification_test",
          {},
          "notification",
          {{"title", "Karsa"}, {"urgency", name_of(Urgency::normal)}},
          "This is a test. Your notifications will arrive here."};
}

// The URL is as good as a password, so it is kept as a secret.
json::value create(Call& call, Draft draft) {
  auto& notifier = draft.document;
  if (!draft.value) fail(Reason::invalid, "the param `value` is missing: the URL");
  const auto url = checked_url("the URL", *draft.value);
  const auto host = boost::urls::url_view(url).host();
  notifier.project = private_space_of(call.caller.user);
  if (count_documents(call.tx.db, in_collection(notifier.project, "notifier")) >= kMaxNotifiers)
    fail(Reason::too_large, "you can have {} notifiers; remove one first", kMaxNotifiers);
  auto secret = secrets().blank({}, {{"title", "The URL of " + notifier.id}, {"_ownerId", call.caller.user.str()}});
  notifier.frontmatter.emplace("kind", name_of(host.contains("ntfy") ? NotifierKind::ntfy : NotifierKind::webhook));
  merge_patch(notifier.frontmatter, {{"host", host}, {"secret_id", secret.id}});
  expect_secret(call.tx, secret);
  return call.then([&services = call.services, url, notifier, secret]() -> Call::Step {
    send_part(services.web, url, notifier, test_message(), 0);
    services.keyring.store(SecretId(secret.id), url);
    return [notifier, secret](Call& next) {
      secret_has_come(next.tx, secret);
      insert_plainly(next, {secret, {}});
      return insert_plainly(next, {notifier, {}});
    };
  });
}

json::value remove(Call& call, const Document& notifier) {
  if (const auto secret = find_document(call.tx.db, notifier["secret_id"].text())) secrets().remove(call, *secret);
  return delete_plainly(call, notifier);
}

const Collection& notifiers() {
  static const Collection collection{
      .name = "notifier",
      .id_prefix = "notifier",
      .help = "Where the caller's notifications are sent on to. It is added only if a test message arrives.",
      .base = Base::server,
      .writers = Access::people,
      .fields = {{.name = "kind",
                  .help = "`ntfy` by default where the host's name has that in it.",
                  .choices = names_of<NotifierKind>()},
                 {.name = "host", .help = "The URL's host.", .stamped = true},
                 {.name = "secret_id", .help = "The secret that holds the URL.", .stamped = true},
                 {.name = "last_error", .help = "Why the latest try failed, if it did.", .stamped = true}},
      .value_help = "The URL. A login in it is sent as basic authorization.",
      .visible = [](const Call& call) { return in_collection(private_space_of(call.caller.user), "notifier"); },
      .create = create,
      .remove = remove};
  return collection;
}

struct TestNotifier {
  static constexpr OpInfo info{"karsa/notifier/test", Access::people, Mode::read, Base::server,
                               "Send a test message now."};
  Param<std::string> id{"The notifier."};

  json::value run(Call& call) const {
    const auto notifier = notifiers().find(call, *id);
    call.before_reply([&services = call.services, notifier] {
      send_part(services.web, services.keyring.look_up(SecretId(notifier["secret_id"].text())), notifier,
                test_message(), 0);
    });
    return to_json(notifier);
  }
};
BOOST_DESCRIBE_STRUCT(TestNotifier, (), (id))

}  // namespace

void declare_notifier_ops(Registry& registry) {
  declare_collection(registry, notifiers());
  registry.add<TestNotifier>();
}

std::vector<std::string_view> parts_of(const Document& notifier, const Document& notification) {
  std::string_view rest = notification.body.empty() ? notification["title"].text() : notification.body;
  std::vector<std::string_view> parts;
  while (rest.size() > kMaxNtfyBytes && notifier["kind"] == name_of(NotifierKind::ntfy)) {
    auto part = first_bytes(rest, kMaxNtfyBytes);
    if (const auto line_end = part.rfind('\n') + 1; line_end > kMaxNtfyBytes / 2) part = part.substr(0, line_end);
    parts.push_back(part);
    rest.remove_prefix(part.size());
  }
  parts.push_back(rest);
  return parts;
}

void send_part(Web& web, const std::string& url, const Document& notifier, const Document& notification, size_t part) {
  const auto parts = parts_of(notifier, notification);
  const auto title =
      notification["title"].string() + (parts.size() > 1 ? fmt::format(" ({}/{})", part + 1, parts.size()) : "");
  const auto urgency = notification["urgency"].string();
  WebRequest request{"POST", url};
  if (notifier["kind"] == name_of(NotifierKind::ntfy)) {
    request.headers = {{"Title", fmt::format("=?UTF-8?B?{}?=", to_base64(title))},
                       {"Priority", urgency == name_of(Urgency::normal) ? "default" : urgency},
                       {"Content-Type", "text/plain; charset=utf-8"}};
    request.body = parts.at(part);
  } else {
    request.headers = {{"Content-Type", "application/json"}, {"Idempotency-Key", notification.id}};
    request.body = json::serialize(json::object{{"id", notification.id},
                                                {"title", title},
                                                {"body", notification.body},
                                                {"text", trim(title + "\n" + notification.body)},
                                                {"urgency", urgency},
                                                {"link", notification["link"].value()},
                                                {"project_id", notification["project_id"].value()}});
  }
  const auto reply = web.fetch(request);
  if (reply.status / 100 != 2)
    fail(Reason::unavailable, "{} answered {}: {}. Check the URL", notifier["host"].text(), reply.status,
         excerpt(to_utf8(reply.body), 200));
}

}  // namespace karsa
