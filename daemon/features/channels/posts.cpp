#include "features/channels/posts.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/chat/mentions.hpp"
#include "features/guards/credentials.hpp"
#include "features/notifications/notifications.hpp"

namespace karsa {
namespace {

constexpr std::ptrdiff_t kMaxCharacters = 8000;

// Cards, notices and errors can quote what only the project should see.
bool is_for_readers(MessageKind kind) {
  return kind != MessageKind::progress && kind != MessageKind::card && kind != MessageKind::notice &&
         kind != MessageKind::error;
}

// An agent of the project answers a handoff as it does any other.
std::string_view kind_for_readers(Database& db, const Document& message) {
  const auto answered =
      kind_of(message) == MessageKind::answer ? find_document(db, message["reply_to"].text()) : std::nullopt;
  return name_of(answered && kind_of(*answered) == MessageKind::handoff ? MessageKind::handoff_ack : kind_of(message));
}

// Anyone of the project can bring one of its agents in by naming it.
std::vector<Member> agents_to_wake(Call& call, const Member& author, const Document& message) {
  auto& db = call.tx.db;
  auto named = mentions_in(message.body);
  for (const auto& reference : message["to"].strings()) named.push_back(find_agent(call, reference).slug());
  for (const auto& handle : author.kind == MemberKind::guest ? std::vector<std::string>{} : named) {
    if (const auto agent = resolve_document(db, in_collection(message.project, "user"), handle))
      ensure_member(call.tx, author.chat, *agent);
  }
  auto members = members_of(db, author.chat);
  std::erase_if(members, [&](const Member& one) {
    if (one.kind != MemberKind::agent || one.user == author.user || one.mode == Listening::mute) return true;
    if (!runs_commands(db, get_document(db, one.user.str())))
      return one.mode == Listening::async && !std::ranges::contains(named, one.name);
    const auto leading = leading_mentions(message.body);
    return author.kind != MemberKind::person || (!std::ranges::contains(leading, one.name) &&
                                                 !std::ranges::contains(message["to"].strings(), one.user.str()));
  });
  return members;
}

// As `channel_post.mentions` holds them: members' ids and the groups, each between spaces.
std::string mentioned_by(Database& db, const Document& message) {
  std::string mentioned = " ";
  if (kind_of(message) == MessageKind::handoff) return fmt::format(" {} ", fmt::join(message["to"].strings(), " "));
  for (const auto& name :
       kind_of(message) == MessageKind::event ? std::vector<std::string>{} : mentions_in(message.body)) {
    const auto members =
        db.strings("SELECT user FROM channel_member WHERE chat = ? AND name = ?", {message["chat_id"].text(), name});
    mentioned += members.empty() ? fmt::format("@{} ", name) : members.front() + " ";
  }
  return mentioned;
}

struct SendPost {
  static constexpr OpInfo info{
      "karsa/channel/send", Access::members, Mode::write, Base::server,
      "Post in a channel. @NAME, @channel, @humans and @agents are mentions. Gives `{id, channel, kind}`."};
  OptionalParam<std::string> channel{kChannelHelp};
  Param<std::string> text{"Up to 8,000 characters."};
  OptionalParam<std::string> reply_to{"The message that it answers."};

  json::value run(Call& call) const {
    const auto author = place_of(call, *channel);
    auto message = draft_post(call, author, MessageKind::text, channel_text(call, *text), *reply_to);
    post_text(call, author, message);
    return as_posted(call.tx.db, message);
  }
};
BOOST_DESCRIBE_STRUCT(SendPost, (), (channel, text, reply_to))

}  // namespace

void declare_post_ops(Registry& registry) { registry.add<SendPost>(); }

void require_not_archived(const Document& chat) {
  if (chat["_archived"])
    fail(Reason::archived, "{0} is archived, and can only be read; `karsa chat archive {0} --undo` opens it again",
         channel_name(chat));
}

std::string channel_text(const Call& call, std::string_view given) {
  given = trim(without_bom(given));
  if (given.empty()) fail(Reason::invalid, "`text` is empty");
  if (std::ranges::count_if(given, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }) >
      kMaxCharacters)
    fail(Reason::too_large, "a post has at most 8,000 characters; send it in parts");
  if (!call.caller.is_person()) refuse_credentials(given);
  return std::string(given);
}

Document draft_post(Call& call, const Member& author, MessageKind kind, std::string text,
                    const std::optional<std::string>& reply_to) {
  const auto chat = open_chat_of(call.tx.db, author);
  // A guest's base names no project, and its call is on record in this one.
  call.project = chat.project;
  auto message = blank_message(chat.project, author.chat, kind, std::move(text));
  if (author.kind == MemberKind::guest) message.frontmatter["_from"] = "guest:" + author.name;
  if (reply_to && call.tx.db.integer("SELECT 1 FROM channel_post WHERE message = ? AND chat = ? AND seq >= ?",
                                     {*reply_to, author.chat, author.first_post}) == 0)
    fail(Reason::not_found, "{} has no message '{}'", channel_name(chat), excerpt(*reply_to, 60));
  if (reply_to) message.frontmatter["reply_to"] = *reply_to;
  stamp_cause(call.tx.cause, message);
  return message;
}

void post_text(Call& call, const Member& author, Document& message) {
  json::array woken;
  for (const auto& agent : agents_to_wake(call, author, message)) woken.emplace_back(agent.user.str());
  message.frontmatter["to"] = std::move(woken);
  insert_document(call.tx, message, author.user);
  notify_of_message(call.tx, message, {});
}

json::value as_posted(Database& db, const Document& message) {
  return json::object{{"id", message.id},
                      {"channel", channel_name(get_document(db, message["chat_id"].text()))},
                      {"kind", message["kind"].value()}};
}

void follow_channels(Transaction& tx, const Event& event) {
  if (event.type != "karsa/message/created" && event.type != "karsa/message/updated") return;
  const auto fields = JsonView(event.payload)["frontmatter"];
  if (!is_for_readers(enum_named<MessageKind>(fields["kind"].text()).value()) ||
      tx.db.integer("SELECT 1 FROM channel_member WHERE chat = ?", {fields["chat_id"].text()}) == 0)
    return;
  const auto message = document_from_json(event.project, "message", event.payload);
  // An agent that asks a teammate from here gets the answer here, but that is between the two.
  if (is_mail(kind_of(message)) && message["reply_to"] &&
      tx.db.integer("SELECT 1 FROM channel_post WHERE message = ? AND chat = ?",
                    {message["reply_to"].text(), message["chat_id"].text()}) == 0)
    return;
  // A reply takes the place of its progress line, so the order of the documents is not the order of reading.
  tx.db.execute("INSERT OR IGNORE INTO channel_post (chat, message, author, kind, mentions) VALUES (?, ?, ?, ?, ?)",
                {fields["chat_id"].text(), message.id, message.creator(), kind_for_readers(tx.db, message),
                 mentioned_by(tx.db, message)});
  for (const auto& answered : message["_answers"].strings())
    tx.db.execute("INSERT OR IGNORE INTO channel_seen SELECT chat, ?, seq FROM channel_post WHERE message = ?",
                  {message.creator(), answered});
}

}  // namespace karsa
