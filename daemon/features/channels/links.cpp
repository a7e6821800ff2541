#include "features/channels/links.hpp"

#include <fmt/format.h>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "features/agents/people.hpp"
#include "features/approvals/approvals.hpp"
#include "features/channels/posts.hpp"
#include "features/chat/chats.hpp"
#include "features/guests/grants.hpp"
#include "features/projects/projects.hpp"

namespace karsa {
namespace {

constexpr std::string_view kLinkStart = "karsa://join/";
constexpr size_t kSecretLetters = 40;
constexpr auto kLinkLife = std::chrono::minutes(10);
constexpr auto kGuestLife = std::chrono::days(30);
constexpr size_t kMaxChannelsPerGuest = 16;
constexpr int64_t kMaxMembers = 500;

struct Link {
  ChatId chat;
  UserId maker;
  bool opens_history = false;
};

Link find_link(Transaction& tx, std::string_view link) {
  auto row = tx.db.query("SELECT chat, maker, history FROM channel_link WHERE hash = ? AND expires_at > ?",
                         {sha256(link), tx.now});
  if (!row.next())
    fail(Reason::link_invalid, "this link is used, expired or mistyped; ask for a new one from `karsa chat link`");
  return {ChatId(row.text(0)), UserId(row.text(1)), row.integer(2) != 0};
}

// What was said before the chat was shared gets its place in the order of reading.
void share(Transaction& tx, Document& chat) {
  chat.frontmatter["_shared"] = true;
  save_document(tx, chat);
  tx.db.execute(
      "INSERT OR IGNORE INTO channel_post (chat, message, author, kind, mentions) SELECT ?2, id, frontmatter ->> "
      "'$._created_by', frontmatter ->> '$.kind', '' FROM document"
      " WHERE project = ?1 AND collection = 'message' AND frontmatter ->> '$.chat_id' = ?2 AND frontmatter ->> "
      "'$.kind' IN ('text', 'reply') ORDER BY seq",
      {chat.project, chat.id});
  if (const auto partner = find_document(tx.db, chat["user_id"].text()); partner && partner->collection == "user")
    ensure_member(tx, ChatId(chat.id), *partner);
}

int64_t next_post(Database& db) {
  return db.integer("SELECT seq FROM sqlite_sequence WHERE name = 'channel_post'") + 1;
}

void admit(Transaction& tx, Member member) {
  member.is_pending = false;
  if (member.first_post > 0) member.first_post = next_post(tx.db);
  save_member(tx, member);
  post_event(tx, member.chat, fmt::format("@{} has joined.", member.name));
}

struct MakeLink {
  static constexpr OpInfo info{"karsa/chat/link", Access::people, Mode::write, Base::project,
                               "Share a chat of a project that the caller owns. Gives `{link, channel, expires_at}`; "
                               "the link works once, for 10 minutes."};
  Param<std::string> id{"The chat. If none has this name, one is made."};
  OptionalParam<bool> history{"Let the guest read what was said before it joined."};

  json::value run(Call& call) const {
    auto& tx = call.tx;
    require_owner(call, get_document(tx.db, call.project.str()));
    auto chat = id->contains('_') ? chats().find(call, *id)
                                  : resolve_document(tx.db, in_collection(call.project, "chat"), to_slug(*id));
    if (!chat)
      insert_document(tx, chat.emplace(chats().blank(call.project, {{"_slug", to_slug(*id)}, {"title", to_slug(*id)}})),
                      call.caller.user);
    require_not_archived(*chat);
    if (!is_channel(*chat)) share(tx, *chat);
    ensure_member(tx, ChatId(chat->id), get_document(tx.db, call.caller.user.str()));
    const auto link = fmt::format("{}{}", kLinkStart, random_text(kSecretLetters));
    tx.db.execute("DELETE FROM channel_link WHERE expires_at <= ?", {tx.now});
    tx.db.execute("INSERT INTO channel_link VALUES (?, ?, ?, ?, ?)",
                  {sha256(link), chat->id, call.caller.user, history->value_or(false), tx.now + kLinkLife});
    call.is_confidential = true;
    return json::object{
        {"link", link}, {"channel", channel_name(*chat)}, {"expires_at", to_timestamp(tx.now + kLinkLife)}};
  }
};
BOOST_DESCRIBE_STRUCT(MakeLink, (), (id, history))

struct JoinChannel {
  static constexpr OpInfo info{
      "karsa/channel/join", Access::members, Mode::write, Base::server,
      "For a guest: join a channel. One without a token sends the link as its bearer token, and gets a `token` that "
      "lasts 30 days. "
      "From another account than the link's maker's, its `state` is `pending` until the owner confirms."};
  Param<std::string> link{"From karsa/chat/link."};
  Param<std::string> name{"Its name in this channel."};
  OptionalParam<std::string> mode{"steer, the default; sync, async or mute."};

  json::value run(Call& call) const {
    auto& tx = call.tx;
    if (!call.caller.is_guest)
      fail(Reason::forbidden, "a link is for a guest, which sends it as its bearer token; `karsa mcp` does that");
    const auto listening = enum_named<Listening>(mode->value_or("steer"));
    if (!listening) fail(Reason::invalid, "`mode` is one of {}", fmt::join(names_of<Listening>(), ", "));
    const auto found = find_link(tx, trim(*link));
    const auto chat = get_document(tx.db, found.chat.str());
    Member member{found.chat,
                  call.caller.user,
                  MemberKind::guest,
                  to_slug(*name),
                  *listening,
                  false,
                  true,
                  found.opens_history ? 0 : next_post(tx.db),
                  0,
                  tx.now};
    require_room(tx.db, chat, member);
    tx.db.execute("DELETE FROM channel_link WHERE hash = ?", {sha256(trim(*link))});
    call.project = chat.project;
    json::object result{{"channel", channel_name(chat)},
                        {"title", chat["title"].value()},
                        {"name", member.name},
                        {"mode", name_of(member.mode)}};
    if (!is_grant(member.user)) {
      const auto [grant, token] = issue_grant(tx, found.maker,
                                              {{"name", member.name},
                                               {"projects", json::array(1, json::value(chat.project.str()))},
                                               {"scopes", json::array{}}},
                                              kGuestLife);
      member.user = UserId(grant.id);
      result["token"] = token;
      call.is_confidential = true;
    }
    const bool is_makers_own = call.caller.peer == account_of(get_document(tx.db, found.maker.str())).uid;
    is_makers_own ? admit(tx, member) : ask_owner(call, chat, member, found.maker);
    result["state"] = is_makers_own ? "joined" : "pending";
    return result;
  }

  static void require_room(Database& db, const Document& chat, const Member& member) {
    require_not_archived(chat);
    if (find_member(db, member.chat, member.user)) fail(Reason::conflict, "you are in {} already", channel_name(chat));
    if (memberships_of(db, member.user).size() >= kMaxChannelsPerGuest)
      fail(Reason::too_large, "a guest is in at most {} channels; leave one first", kMaxChannelsPerGuest);
    if (db.integer("SELECT count(*) FROM channel_member WHERE chat = ?", {chat.id}) >= kMaxMembers)
      fail(Reason::too_large, "a channel has at most {} members; ask its owner to remove some", kMaxMembers);
    require_free_name(db, chat, member.name, member.user);
  }

  static void ask_owner(Call& call, const Document& chat, const Member& member, const UserId& maker) {
    save_member(call.tx, member);
    const CauseScope scope(call.tx, {.person = maker});
    raise_card(call.tx, {member.user.str(), chat.project, "grant"},
               {.kind = ApprovalKind::join,
                .params = {{"chat_id", chat.id}},
                .wish = fmt::format("wants to join {} as @{}", channel_name(chat), member.name),
                .details = fmt::format("It has used your link from the account with uid {} on this server. It will "
                                       "read what is said there, and can wake the agents in it.",
                                       call.caller.peer)});
  }
};
BOOST_DESCRIBE_STRUCT(JoinChannel, (), (link, name, mode))

}  // namespace

void declare_link_ops(Registry& registry) {
  registry.add<MakeLink>();
  registry.add<JoinChannel>();
}

bool is_join_link(std::string_view text) { return text.starts_with(kLinkStart); }

std::string link_holder(Transaction& tx, std::string_view link) {
  find_link(tx, link);
  return "link_" + sha256(link).substr(0, 14);
}

void decide_join(Call& call, const Document& card, bool is_admitted) {
  if (is_admitted) require_owner(call, get_document(call.tx.db, call.project.str()));
  const auto member = find_member(call.tx.db, ChatId(card["params"]["chat_id"].text()), UserId(card["user_id"].text()));
  if (member && member->is_pending) is_admitted ? admit(call.tx, *member) : remove_member(call.tx, *member, "");
}

}  // namespace karsa
