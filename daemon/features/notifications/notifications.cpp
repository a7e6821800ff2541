#include "features/notifications/notifications.hpp"

#include <fmt/format.h>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/agents/people.hpp"
#include "features/apps/apps.hpp"
#include "features/channels/posts.hpp"
#include "features/chat/mentions.hpp"
#include "features/chat/messages.hpp"
#include "features/notifications/outbox.hpp"
#include "features/projects/projects.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxTitleColumns = 200;
constexpr size_t kMaxNoticeBytes = size_t{256} * 1024;
constexpr size_t kMaxRules = 500;

Document rules_of(Database& db, const UserId& person) {
  return first_document(db, in_collection(private_space_of(person), "notification-rules"))
      .value_or(Document{"",
                         private_space_of(person),
                         "notification-rules",
                         {{"default", name_of(Level::replies)},
                          {"projects", json::object{}},
                          {"items", json::object{}},
                          {"keywords", json::array{}}}});
}

std::string app_item_of(Database& db, const UserId& user) {
  const auto agent = find_document(db, user.str());
  return agent && (*agent)["wake"] ? "app:" + app_with_wake(db, agent->project, (*agent)["wake"].text()).slug() : "";
}

// The narrowest rule decides.
bool gets_through(Database& db, const Notice& notice) {
  const auto rules = rules_of(db, notice.person);
  auto set = rules["items"][notice.chat.str()];
  if (!set && !rules["items"].object().empty()) set = rules["items"][app_item_of(db, notice.from)];
  if (!set) set = rules["projects"][notice.project.str()];
  const auto level = enum_named<Level>((set ? set : rules["default"]).text()).value();
  if (notice.level >= level || level == Level::muted || rules["keywords"].items().empty()) return notice.level >= level;
  const auto text = to_lower(notice.title + "\n" + notice.body);
  return std::ranges::any_of(rules["keywords"].items(),
                             [&](JsonView word) { return text.contains(to_lower(word.text())); });
}

Document store(Transaction& tx, Notice notice, bool unread) {
  Document notification{
      new_id("notification"),
      private_space_of(notice.person),
      "notification",
      {{"title", one_line(notice.title, kMaxTitleColumns)}, {"urgency", name_of(notice.urgency)}, {"unread", unread}},
      std::string(first_bytes(notice.body, kMaxNoticeBytes))};
  merge_patch(notification.frontmatter, {{"project_id", text_or_null(notice.project.str())},
                                         {"link", text_or_null(notice.link)},
                                         {"chat_id", text_or_null(notice.chat.str())}});
  stamp_cause({.outside = notice.is_outside}, notification);
  insert_document(tx, notification, notice.from ? notice.from : kKarsaItself);
  if (unread) send_on(tx, notification);
  return notification;
}

Condition visible(const Call& call) {
  if (call.caller.is_person()) return in_collection(private_space_of(call.caller.user), "notification");
  return in_collection(private_space_of(person_behind(call.tx.db, call.project, call.tx.cause)), "notification")
      .also(field_is("project_id", call.project.str()));
}

const Collection& notifications() {
  static const Collection collection{
      .name = "notification",
      .id_prefix = "notification",
      .help = "An item of the caller's inbox. An agent sees those from its project of the person whom it works for.",
      .base = Base::server,
      .fields =
          {{.name = "title", .help = "One line.", .stamped = true},
           {.name = "link", .help = "What it is about.", .stamped = true},
           {.name = "urgency", .help = "How a phone announces it.", .stamped = true, .choices = names_of<Urgency>()},
           {.name = "unread", .type = JsonType::boolean, .help = "Until karsa/notification/read.", .stamped = true},
           {.name = "project_id", .help = "Where it comes from.", .stamped = true},
           {.name = "chat_id", .help = "The chat of the message that it tells of.", .stamped = true}},
      .visible = visible};
  return collection;
}

struct CreateNotification {
  static constexpr OpInfo info{
      "karsa/notification/create", Access::members, Mode::write, Base::server,
      "Tell the person whom you work for something, in their inbox and on their phone. Gives `{id, unread}`."};
  Param<std::string> title{"One line."};
  OptionalParam<std::string> body{"The whole text."};
  OptionalParam<std::string> link{"Such as /project/proj_…/task/task_…."};
  OptionalParam<std::string> urgency{"low, normal or high."};

  json::value run(Call& call) const {
    const auto chosen = enum_named<Urgency>(to_lower(urgency->value_or("normal")));
    if (!chosen) fail(Reason::invalid, "`urgency` is {}", urgency.help);
    if (trim(*title).empty()) fail(Reason::invalid, "`title` is empty");
    if (title->size() > 1000 || link->value_or("").size() > 2000 || body->value_or("").size() > kMaxNoticeBytes)
      fail(Reason::too_large, "a notification has at most 1,000 bytes of title, 2,000 of link and 256 KiB of body");
    const auto& caller = call.caller;
    Notice notice{.person = caller.is_person() ? caller.user : person_behind(call.tx.db, call.project, call.tx.cause),
                  .project = call.project,
                  .title = *title,
                  .body = body->value_or(""),
                  .link = link->value_or(""),
                  .urgency = *chosen,
                  .from = caller.user,
                  .is_outside = call.tx.cause.outside};
    const bool unread = gets_through(call.tx.db, notice);
    return json::object{{"id", store(call.tx, std::move(notice), unread).id}, {"unread", unread}};
  }
};
BOOST_DESCRIBE_STRUCT(CreateNotification, (), (title, body, link, urgency))

struct MarkRead {
  static constexpr OpInfo info{
      "karsa/notification/read", Access::people, Mode::write, Base::server,
      "Mark the caller's notifications as read: one, those of a chat, or all. Gives `{read}`."};
  OptionalParam<std::string> id{"One notification."};
  OptionalParam<std::string> chat_id{"A chat's id."};

  json::value run(Call& call) const {
    const auto which = *id        ? field_is("id", notifications().find(call, **id).id)
                       : *chat_id ? field_is("chat_id", **chat_id)
                                  : Condition{};
    if (*chat_id) note_chat_seen(call.tx, ChatId(**chat_id), call.caller.user);
    return json::object{{"read", mark_read(call.tx, call.caller.user, which)}};
  }
};
BOOST_DESCRIBE_STRUCT(MarkRead, (), (id, chat_id))

json::value checked_level(JsonView given) {
  if (given && !enum_named<Level>(given.text()))
    fail(Reason::invalid, "a level is one of {}, not {}", fmt::join(names_of<Level>(), ", "),
         excerpt(json::serialize(given.value()), 40));
  return given.value();
}

struct SetRules {
  static constexpr OpInfo info{"karsa/notification/rules", Access::people, Mode::write, Base::server,
                               "Read or set the caller's rules. The levels are `all`, `replies`, `mentions` and "
                               "`muted`; the narrowest rule decides."};
  OptionalParam<std::string> default_{"The level where no other rule applies; `replies` at first."};
  OptionalParam<json::object> projects{"Levels by project, merged in; null removes one."};
  OptionalParam<json::object> items{"Levels by `chat_…` or `app:<id>`, merged in; null removes one."};
  OptionalParam<std::vector<std::string>> keywords{"Words that count as a mention. They replace the list."};

  json::value run(Call& call) const {
    auto rules = rules_of(call.tx.db, call.caller.user);
    const auto before = rules.frontmatter;
    if (*default_) rules.frontmatter["default"] = checked_level(json::value(**default_));
    for (const auto& [project, level] : projects->value_or(json::object{})) {
      const auto id = rules["projects"][project] ? std::string(project) : karsa::projects().find(call, project).id;
      merge_patch(rules.frontmatter, {{"projects", json::object{{id, checked_level(level)}}}});
    }
    for (const auto& [item, level] : items->value_or(json::object{})) {
      if (!item.starts_with("chat_") && !item.starts_with("app:"))
        fail(Reason::invalid, "an item is a chat's id or app:<id>, not '{}'", excerpt(item, 60));
      merge_patch(rules.frontmatter, {{"items", json::object{{item, checked_level(level)}}}});
    }
    if (*keywords) {
      json::array words;
      for (const auto& word : **keywords) {
        if (!trim(word).empty()) words.emplace_back(first_bytes(trim(word), 100));
      }
      rules.frontmatter["keywords"] = std::move(words);
    }
    if (rules["items"].object().size() + rules["keywords"].items().size() > kMaxRules)
      fail(Reason::too_large, "there can be at most {} items and keywords", kMaxRules);
    if (rules.frontmatter != before) save(call, rules);
    return json::object{{"default", rules["default"].value()},
                        {"projects", rules["projects"].value()},
                        {"items", rules["items"].value()},
                        {"keywords", rules["keywords"].value()}};
  }

  static void save(Call& call, Document& rules) {
    if (!rules.id.empty()) return save_document(call.tx, rules);
    rules.id = new_id("rules");
    insert_document(call.tx, rules, call.caller.user);
  }
};
BOOST_DESCRIBE_STRUCT(SetRules, (), (default_, projects, items, keywords))

}  // namespace

void declare_notification_ops(Registry& registry) {
  declare_collection(registry, notifications());
  registry.add<CreateNotification>();
  registry.add<MarkRead>();
  registry.add<SetRules>();
}

void notify(Transaction& tx, Notice notice) {
  if (notice.project && !std::ranges::contains(people_in(tx.db, notice.project), notice.person)) return;
  if (gets_through(tx.db, notice)) store(tx, std::move(notice), true);
}

void notify_of_message(Transaction& tx, const Document& message, const UserId& asked_by, std::string title,
                       Level at_least) {
  const auto people = people_in(tx.db, message.project);
  if (people.size() == 1 && people.front() == message.creator()) return;
  const auto chat = get_document(tx.db, message["chat_id"].text());
  if (title.empty())
    title = fmt::format("{} in {}", handle_of(tx.db, message.creator().str()),
                        chat["title"] ? chat["title"].text() : chat.id);
  const auto mentioned = mentions_in(message.body);
  for (const auto& person : people) {
    if (person == message.creator()) continue;
    const bool is_mentioned = std::ranges::any_of(mentioned, [&](const std::string& name) {
      return (is_channel(chat) && is_one_of(name, {"channel", "humans"})) ||
             name == get_document(tx.db, person.str()).slug();
    });
    const auto level = is_mentioned               ? Level::mentions
                       : person == asked_by       ? std::max(at_least, Level::replies)
                       : person == chat.creator() ? Level::replies
                                                  : Level::all;
    notify(tx, {.person = person,
                .project = message.project,
                .title = title,
                .body = message.body,
                .link = message["_task_id"]
                            ? fmt::format("/project/{}/task/{}", message.project, message["_task_id"].text())
                            : link_to(chat),
                .level = level,
                .chat = ChatId(chat.id),
                .from = message.creator(),
                .is_outside = message["_outside"].is_true() || chat["_outside"].is_true()});
  }
}

std::string link_to(const Document& document) {
  return fmt::format("/project/{}/{}/{}", document.project, noun_of(document), document.id);
}
Condition unread_of(const UserId& person) {
  return in_collection(private_space_of(person), "notification").also({field_sql("unread"), {}});
}
int64_t mark_read(Transaction& tx, const UserId& person, const Condition& which) {
  auto unread = list_documents(tx.db, {unread_of(person).also(as_afterthought(which))});
  for (auto& notification : unread) {
    notification.frontmatter["unread"] = false;
    save_document(tx, notification);
  }
  return std::ssize(unread);
}

}  // namespace karsa
