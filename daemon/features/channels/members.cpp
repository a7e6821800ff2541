#include "features/channels/members.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/channels/posts.hpp"

namespace karsa {
namespace {

constexpr std::string_view kSelect =
    "SELECT chat, user, kind, name, mode, locked, pending, first_post, read_up_to, seen_at, waits_until FROM "
    "channel_member";

std::vector<Member> select(Database& db, std::string_view which, Database::Arguments arguments) {
  std::vector<Member> members;
  for (auto row = db.query(fmt::format("{} WHERE {}", kSelect, which), arguments); row.next();) {
    members.push_back({ChatId(row.text(0)), UserId(row.text(1)), enum_named<MemberKind>(row.text(2)).value(),
                       row.string(3), enum_named<Listening>(row.text(4)).value(), row.integer(5) != 0,
                       row.integer(6) != 0, row.integer(7), row.integer(8), row.time(9), row.time(10)});
  }
  return members;
}

std::vector<Member> places_named(Call& call, std::string_view name) {
  auto& db = call.tx.db;
  if (name.starts_with('#')) name.remove_prefix(1);
  std::vector<Member> places;
  if (call.caller.is_guest) {
    places = memberships_of(db, call.caller.user);
    std::erase_if(places, [&](const Member& one) {
      return one.chat.str() != name && channel_name(get_document(db, one.chat.str())) != to_lower(name);
    });
    return places;
  }
  for (const auto& project : list_documents(db, {projects_of(call.caller)})) {
    if (call.project && project.id != call.project.str()) continue;
    const auto chat = resolve_document(db, in_collection(ProjectId(project.id), "chat"), name);
    if (chat && is_channel(*chat))
      places.push_back(ensure_member(call.tx, ChatId(chat->id), get_document(db, call.caller.user.str())));
  }
  return places;
}

}  // namespace

std::string channel_name(const Document& chat) { return chat["_slug"] ? chat.slug() : chat.id; }

std::vector<Member> members_of(Database& db, const ChatId& chat) { return select(db, "chat = ?", {chat}); }
std::vector<Member> memberships_of(Database& db, const UserId& user) { return select(db, "user = ?", {user}); }

std::optional<Member> find_member(Database& db, const ChatId& chat, const UserId& user) {
  const auto found = select(db, "chat = ? AND user = ?", {chat, user});
  return found.empty() ? std::nullopt : std::optional(found.front());
}

Member member_called(Call& call, const Document& chat, std::string_view name) {
  const auto handle = to_slug(name);
  if (const auto found = select(call.tx.db, "chat = ? AND name = ?", {chat.id, handle}); !found.empty())
    return found.front();
  const Call there{call.tx, call.services, call.caller, chat.project, call.method};
  // A guest reaches only those who are in the channel.
  const auto user = call.caller.is_guest ? std::nullopt : resolve_document(call.tx.db, users().visible(there), handle);
  if (!user) fail(Reason::not_found, "{} has no member @{}; its status lists them", channel_name(chat), handle);
  return ensure_member(call.tx, ChatId(chat.id), *user);
}

Member ensure_member(Transaction& tx, const ChatId& chat, const Document& user) {
  auto member = find_member(tx.db, chat, UserId(user.id));
  if (member && member->name == user.slug()) return *member;
  if (!member)
    member = {chat, UserId(user.id), user.project ? MemberKind::agent : MemberKind::person, "", Listening::async};
  member->name = user.slug();
  save_member(tx, *member);
  return *member;
}

void recover_channels(Transaction& tx) {
  tx.db.execute("UPDATE channel_member SET waits_until = ? WHERE waits_until > ?", {Time(), tx.now});
}

void save_member(Transaction& tx, const Member& member) {
  tx.db.execute("INSERT OR REPLACE INTO channel_member VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                {member.chat, member.user, name_of(member.kind), member.name, name_of(member.mode), member.is_locked,
                 member.is_pending, member.first_post, member.read_up_to, member.seen_at, member.waits_until});
}

void remove_member(Transaction& tx, const Member& member, std::string_view what) {
  for (const auto* table : {"channel_member", "channel_seen", "claim"})
    tx.db.execute(fmt::format("DELETE FROM {} WHERE chat = ? AND user = ?", table), {member.chat, member.user});
  if (member.is_pending) return;
  post_event(tx, member.chat, fmt::format("@{} {}", member.name, what));
  if (member.kind == MemberKind::guest) drop_handoffs_to(tx, member);
}

void require_free_name(Database& db, const Document& chat, const std::string& name, const UserId& holder) {
  const bool is_taken = is_one_of(name, {"channel", "humans", "agents", "karsa", "idle"}) ||
                        db.integer("SELECT 1 FROM channel_member WHERE chat = ? AND name = ? AND user != ?",
                                   {chat.id, name, holder}) != 0 ||
                        db.integer(
                            "SELECT 1 FROM document WHERE project IN (?1, '') AND collection = 'user' AND slug = ?2"
                            " AND (project != '' OR id IN (SELECT person FROM member WHERE project = ?1))",
                            {chat.project, name}) != 0;
  if (is_taken) fail(Reason::conflict, "the name {} is taken in that channel; choose another", name);
}

std::vector<Member> places_of(Call& call, const std::optional<std::string>& channel) {
  auto places = channel ? places_named(call, trim(*channel)) : memberships_of(call.tx.db, call.caller.user);
  if (channel && places.empty())
    fail(Reason::not_a_member, "you are in no channel '{}'; karsa/channel/status lists yours", excerpt(*channel, 60));
  if (channel && places.size() > 1)
    fail(Reason::channel_required, "you are in several channels of that name; give {} or {}", places[0].chat,
         places[1].chat);
  for (auto& place : places) {
    // To the second, which spares a reader that comes straight back a write to the disk.
    if (call.tx.now - place.seen_at < std::chrono::seconds(1)) continue;
    place.seen_at = call.tx.now;
    save_member(call.tx, place);
  }
  return places;
}

Member place_of(Call& call, const std::optional<std::string>& channel) {
  const auto places = places_of(call, channel);
  if (places.empty()) fail(Reason::not_a_member, "you are in no channel; join one with a link from `karsa chat link`");
  if (places.size() > 1) {
    std::vector<std::string> names;
    std::ranges::transform(places, std::back_inserter(names),
                           [&](const Member& one) { return channel_name(get_document(call.tx.db, one.chat.str())); });
    fail(Reason::channel_required, "say which `channel`: {}", fmt::join(names, ", "));
  }
  if (places.front().is_pending) fail(Reason::approval_pending, "your join waits for the owner's confirmation");
  return places.front();
}

Document open_chat_of(Database& db, const Member& member) {
  auto chat = get_document(db, member.chat.str());
  require_not_archived(chat);
  return chat;
}

void post_event(Transaction& tx, const ChatId& chat, std::string text) {
  const CauseScope scope(tx, {.person = tx.cause.person, .outside = tx.cause.outside});
  auto event = blank_message(get_document(tx.db, chat.str()).project, chat, MessageKind::event, std::move(text));
  stamp_cause(tx.cause, event);
  insert_document(tx, event, kKarsaItself);
}

}  // namespace karsa
