#include "features/chat/chats.hpp"

#include "features/agents/agents.hpp"
#include "features/channels/members.hpp"
#include "features/chat/addressing.hpp"
#include "features/chat/messages.hpp"
#include "features/guards/images.hpp"
#include "features/runs/ending.hpp"
#include "features/runs/turns.hpp"

namespace karsa {
namespace {

json::value remove(Call& call, const Document& chat) {
  require_creator_or_person(call, chat);
  if (is_channel(chat) && !call.caller.is_person())
    fail(Reason::forbidden, "this chat is shared, so only a person may delete it");
  auto& db = call.tx.db;
  constexpr std::string_view kItsMessages =
      "FROM document WHERE project = ? AND collection = 'message' AND frontmatter ->> '$.chat_id' = ?";
  if (!call.caller.is_person() &&
      db.integer(fmt::format("SELECT 1 {} AND frontmatter ->> '$._created_by' != ?", kItsMessages),
                 {chat.project, chat.id, call.caller.user}) != 0) {
    fail(Reason::forbidden, "others have written in this chat, so only a person may delete it");
  }
  end_conversations(call.tx, ChatId(chat.id), {}, "the chat was deleted");
  for (const auto& run : running_in(db, chat.project, field_is("chat_id", chat.id)))
    finish_run(call.tx, RunId(run.id), {RunStatus::cancelled, "the chat was deleted"});
  db.execute(fmt::format("DELETE {}", kItsMessages), {chat.project, chat.id});
  delete_images_of(call, chat);
  delete_document(call.tx, chat);
  return to_json(chat);
}

struct OpenChat {
  static constexpr OpInfo info{"karsa/chat/open", Access::people, Mode::write, Base::project,
                               "The caller's standing chat with an agent, made if there is none."};
  OptionalParam<std::string> agent{"The agent; by default, the first whom `text` would wake."};
  OptionalParam<std::string> text{"What the caller is about to post."};
  OptionalParam<bool> fresh{"Make a new chat, which becomes the standing one."};

  json::value run(Call& call) const {
    const auto partners =
        *agent ? std::vector{find_agent(call, **agent)}
               : find_addressees(call, blank_message(call.project, {}, MessageKind::text, text->value_or(""))).agents;
    // With nobody to wake there is still a chat, in which Karsa says so.
    const auto partner = partners.empty() ? kKarsaItself.str() : partners.front().id;
    if (!fresh->value_or(false)) {
      auto standing = in_collection(call.project, "chat")
                          .also(field_is("user_id", partner))
                          .also(field_is("_created_by", call.caller.user.str()));
      const auto newest = list_documents(call.tx.db, {.where = std::move(standing), .descending = true, .limit = 1});
      if (!newest.empty()) return to_json(newest.front());
    }
    const auto title =
        fmt::format("{} and {}", call.caller.account->name, partners.empty() ? "Karsa" : "@" + partners.front().slug());
    return insert_plainly(call, {chats().blank(call.project, {{"title", title}, {"user_id", partner}}), {}});
  }
};
BOOST_DESCRIBE_STRUCT(OpenChat, (), (agent, text, fresh))

struct ResetChat {
  static constexpr OpInfo info{"karsa/chat/reset", Access::people, Mode::write, Base::project,
                               "Have agents forget a chat. Its messages stay, and turns under way are cancelled."};
  Param<std::string> id{"The chat."};
  OptionalParam<std::string> agent{"Only this agent."};

  json::value run(Call& call) const {
    const auto chat = chats().find(call, *id);
    const auto only = *agent ? std::optional(find_agent(call, **agent)) : std::nullopt;
    end_conversations(call.tx, ChatId(chat.id), only ? UserId(only->id) : UserId(), "the chat was reset");
    post_notice(call.tx, call.project, ChatId(chat.id),
                fmt::format("Reset by {}: {} afresh from here.", call.caller.account->name,
                            only ? "@" + only->slug() + " starts" : "agents start"));
    return to_json(chat);
  }
};
BOOST_DESCRIBE_STRUCT(ResetChat, (), (id, agent))

}  // namespace

const Collection& chats() {
  static const Collection collection{
      .name = "chat",
      .id_prefix = "chat",
      .help = "A thread of messages. Each agent has one conversation in it.",
      .fields = {{.name = "title", .help = "What it is about."},
                 {.name = "_slug", .help = "A name that stands for the id."},
                 {.name = "_shared",
                  .type = JsonType::boolean,
                  .help = "It is a channel, which guests can be in.",
                  .stamped = true},
                 {.name = "_archived",
                  .type = JsonType::boolean,
                  .help = "It is a channel that takes no more posts.",
                  .stamped = true},
                 {.name = "user_id",
                  .help = "Of a standing chat: the agent that it is with. Of a team's: its workspace, or the project.",
                  .stamped = true}},
      .create = insert_plainly,
      .update = save_plainly,
      .remove = remove};
  return collection;
}

void declare_chat_ops(Registry& registry) {
  declare_collection(registry, chats());
  registry.add<OpenChat>();
  registry.add<ResetChat>();
}

}  // namespace karsa
