#include "features/chat/messages.hpp"

#include "base/text.hpp"
#include "features/channels/posts.hpp"
#include "features/chat/addressing.hpp"
#include "features/chat/chats.hpp"
#include "features/files/files.hpp"
#include "features/guards/credentials.hpp"
#include "features/guards/images.hpp"
#include "features/notifications/notifications.hpp"
#include "features/runs/turns.hpp"
#include "features/tasks/progress.hpp"

namespace karsa {
namespace {

void place_in_chat(const Call& call, Document& message) {
  if (message["kind"] && message["kind"] != name_of(MessageKind::text)) {
    fail(Reason::invalid, "a post cannot be of kind `{}`; leave `kind` out, or use karsa/agent/send",
         message["kind"].text());
  }
  if (trim(message.body).empty()) fail(Reason::invalid, "the message is empty; its text goes in `body`");
  message.frontmatter["kind"] = name_of(MessageKind::text);
  message.frontmatter["chat_id"] = chats().find(call, message["chat_id"].text()).id;
  if (message["reply_to"]) message.frontmatter["reply_to"] = messages().find(call, message["reply_to"].text()).id;
}

json::value create(Call& call, Draft draft) {
  auto& message = draft.document;
  place_in_chat(call, message);
  settle_files(call, message);
  if (!call.caller.is_person()) refuse_credentials(message.body);
  if (const auto chat = get_document(call.tx.db, message["chat_id"].text()); is_channel(chat)) {
    require_not_archived(chat);
    post_text(call, ensure_member(call.tx, ChatId(chat.id), get_document(call.tx.db, call.caller.user.str())), message);
    return to_json(message);
  }
  if (!call.caller.is_person()) {
    if (message["to"])
      fail(Reason::forbidden,
           "an agent's post wakes only those who follow the chat; leave `to` out, or use karsa/agent/send");
    insert_document(call.tx, message, call.caller.user);
    notify_of_message(call.tx, message, call.tx.cause.person);
    return to_json(message);
  }
  message.frontmatter["_created_by"] = call.caller.user.str();
  const auto addressees = find_addressees(call, message);
  json::array woken;
  for (const auto& agent : addressees.agents) woken.emplace_back(agent.id);
  message.frontmatter["to"] = woken;
  insert_document(call.tx, message, call.caller.user);
  if (!addressees.explanation.empty()) {
    auto notice = blank_message(call.project, ChatId(message["chat_id"].text()), MessageKind::notice,
                                std::string(trim(addressees.explanation)));
    notice.frontmatter["reply_to"] = message.id;
    insert_document(call.tx, notice, kKarsaItself);
  }
  notify_of_message(call.tx, message, {});
  return to_json(message);
}

void require_own_post(const Call& call, const Document& message) {
  if (message.creator() != call.caller.user || message["kind"] != name_of(MessageKind::text)) {
    fail(Reason::forbidden, "only a message that you posted yourself can be changed");
  }
}

json::value update(Call& call, const Document& before, Draft draft) {
  require_own_post(call, before);
  if (!call.caller.is_person()) refuse_credentials(draft.document.body);
  require_same(before, draft.document, {"chat_id", "kind", "reply_to", "to", "files"});
  return save_plainly(call, before, std::move(draft));
}

json::value remove(Call& call, const Document& message) {
  if (!call.caller.is_person()) require_own_post(call, message);
  if (message["kind"] == name_of(MessageKind::progress)) {
    fail(Reason::conflict, "this is the line of a run under way; end it with `karsa run cancel {}`",
         message["_run_id"].text());
  }
  withdraw(call.tx, MessageId(message.id));
  const auto askers =
      call.tx.db.strings("SELECT sent_from FROM mail WHERE message = ? AND sent_from LIKE 'task%'", {message.id});
  delete_images_of(call, message);
  delete_document(call.tx, message);
  for (const auto& task : askers) review_task(call.tx, TaskId(task));
  return to_json(message);
}

}  // namespace

const Collection& messages() {
  static const Collection collection{
      .name = "message",
      .id_prefix = "msg",
      .help = "A post in a chat; its body is the text. A person's post wakes the agents that it addresses.",
      .fields =
          {{.name = "chat_id", .help = "The chat.", .required = true},
           {.name = "kind",
            .help = "Callers post `text`. Those from `ask` on come from karsa/agent/send and its like.",
            .choices = names_of<MessageKind>()},
           {.name = "reply_to", .help = "The message that this one answers."},
           {.name = "to",
            .type = JsonType::array,
            .help = "Agents to wake, whatever the text mentions. Once posted, the ids of those who were woken.",
            .inner = {{}}},
           {.name = "files", .type = JsonType::array, .help = "File ids.", .inner = {{}}},
           {.name = "_task_id", .help = "The task that it reports on.", .stamped = true},
           {.name = "_workspace_id", .help = "Of mail: the workspace that it is from or about.", .stamped = true},
           {.name = "_from", .help = "Its sender, if that is no member, such as `sensor:nightly`.", .stamped = true},
           {.name = "_images", .type = JsonType::array, .help = "Of a post in a channel: its images.", .stamped = true},
           {.name = "_approval_id", .help = "The approval that a card shows.", .stamped = true},
           {.name = "_result", .help = "Of a notice: what an approved call gave.", .stamped = true},
           {.name = "_subscriber_id", .help = "Of a notice: the subscriber that woke an agent.", .stamped = true},
           {.name = "_event", .type = JsonType::integer, .help = "The event that it did so for.", .stamped = true},
           {.name = "_run_id", .help = "The run whose line this is.", .stamped = true},
           {.name = "_answers",
            .type = JsonType::array,
            .help = "The messages that the run has dealt with.",
            .stamped = true}},
      .create = create,
      .update = update,
      .remove = remove};
  return collection;
}

void declare_message_ops(Registry& registry) { declare_collection(registry, messages()); }

Document blank_message(const ProjectId& project, const ChatId& chat, MessageKind kind, std::string text) {
  return messages().blank(project, {{"chat_id", chat.str()}, {"kind", name_of(kind)}}, std::move(text));
}

void post_notice(Transaction& tx, const ProjectId& project, const ChatId& chat, std::string text) {
  auto notice = blank_message(project, chat, MessageKind::notice, std::move(text));
  insert_document(tx, notice, kKarsaItself);
}

}  // namespace karsa
