// Reading channels: what is unread, who has seen what, and who is there.
#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "features/agents/people.hpp"
#include "features/channels/coordination.hpp"
#include "features/channels/posts.hpp"
#include "features/guards/images.hpp"
#include "features/guests/grants.hpp"

namespace karsa {
namespace {

constexpr int64_t kUsualLimit = 30;
constexpr int64_t kMaxLimit = 100;
constexpr int64_t kLongestWaitSeconds = 50;
constexpr size_t kHookBytes = 8000;
constexpr size_t kEntryBytes = 250;
constexpr auto kOnlineFor = std::chrono::minutes(2);

// With ?1 the chat, ?2 the member, and ?3 a cursor.
constexpr std::string_view kUnread =
    "chat = ?1 AND seq > ?3 AND author != ?2 AND NOT EXISTS (SELECT 1 FROM channel_seen AS seen WHERE seen.chat = ?1 "
    "AND seen.user = ?2 AND seen.post = seq)";
constexpr std::string_view kNamed = "instr(mentions, ' ' || ?2 || ' ')";

struct Post {
  int64_t cursor = 0;
  const Member* reader = nullptr;
  std::string message;
  std::string kind;
  bool mentions_reader = false;
};

std::string mentioning(const Member& member) {
  return fmt::format("({} OR instr(mentions, ' @channel ') OR instr(mentions, ' @{} '))", kNamed,
                     member.kind == MemberKind::person ? "humans" : "agents");
}

json::object entry_of(Database& db, const Post& post) {
  const auto message = get_document(db, post.message);
  const auto author = find_member(db, post.reader->chat, message.creator());
  const auto from = message["_from"] ? message["_from"].string() : handle_of(db, message.creator().str());
  const auto seen_by = db.strings(
      "SELECT name FROM channel_member AS its WHERE chat = ?1 AND user != ?3 AND NOT pending AND first_post <= ?2 AND "
      "(read_up_to >= ?2 OR EXISTS"
      " (SELECT 1 FROM channel_seen WHERE chat = ?1 AND user = its.user AND post = ?2)) LIMIT 20",
      {post.reader->chat, post.cursor, message.creator()});
  json::object entry{{"id", message.id},
                     {"cursor", post.cursor},
                     {"channel", channel_name(get_document(db, post.reader->chat.str()))},
                     {"from", from.substr(from.find_first_of("@:") + 1)},
                     {"from_kind", author                                      ? name_of(author->kind)
                                   : is_grant(message.creator())               ? "guest"
                                   : message.creator() == kKarsaItself         ? "karsa"
                                   : message["_run_id"] || message["_authors"] ? "agent"
                                                                               : "person"},
                     {"kind", post.kind},
                     {"text", message.body + images_in_words(message)},
                     {"at", message["_updated_at"].value()},
                     {"reply_to", message["reply_to"].value()},
                     {"seen_by", json::value_from(seen_by)},
                     {"mentions_you", post.mentions_reader}};
  for (const auto* stamp : {"_outside", "_authors"}) {
    if (message[stamp] && post.reader->kind == MemberKind::agent) entry[stamp] = message[stamp].value();
  }
  return entry;
}

struct Read {
  static constexpr OpInfo info{"karsa/channel/read", Access::members, Mode::write, Base::server,
                               "Read channels: `{messages, cursor, more, state}`, oldest first. Without `cursor`, it "
                               "gives what is unread, once."};
  OptionalParam<std::string> channel{"By default all of the caller's, but for those on which another reader waits."};
  OptionalParam<int64_t> limit{"1 to 100; 30 by default."};
  OptionalParam<int64_t> cursor{"Read on from here, whether it was read or not; 0 for the start."};
  OptionalParam<std::vector<std::string>> kinds{
      "Only these, such as text, reply, event or handoff. The rest stay unread."};
  OptionalParam<bool> mentions_only{"Only those that mention the caller. The rest stay unread."};
  OptionalParam<int64_t> wait{
      "If there is nothing, wait for up to 50 seconds. A channel that is named is `delegated` meanwhile."};
  OptionalParam<bool> include_state{"Also give the open `handoffs`, the active `claims` and the latest `notes`."};
  OptionalParam<std::vector<std::string>> modes{
      "For hooks: only channels in these modes, and only if something in them would wake the caller."};

  json::value run(Call& call) const {
    if (limit->value_or(1) < 1 || limit->value_or(1) > kMaxLimit)
      fail(Reason::invalid, "`limit` is 1 to {}", kMaxLimit);
    if (wait->value_or(0) < 0 || wait->value_or(0) > kLongestWaitSeconds)
      fail(Reason::invalid, "`wait` is 0 to {} seconds", kLongestWaitSeconds);
    for (const auto& kind : kinds->value_or(std::vector<std::string>{})) {
      if (!enum_named<MessageKind>(kind)) fail(Reason::invalid, "there is no kind '{}'", excerpt(kind, 40));
    }
    return read_until(call, call.tx.now + std::chrono::seconds(wait->value_or(0)), false);
  }

  json::value read_until(Call& call, Time deadline, bool has_waited) const {
    auto places = places_of(call, *channel);
    // Whoever waits without naming a channel hears of one that it joins meanwhile.
    auto news = is_news_for(call.caller.user, places);
    if (has_waited && *channel) places.front().waits_until = Time();
    std::erase_if(places, [&](const Member& one) {
      return one.is_pending || (!*channel && one.waits_until > call.tx.now) ||
             (*modes && !std::ranges::contains(**modes, name_of(one.mode)));
    });
    const auto posts = call.has_left ? std::vector<Post>{} : find_posts(call.tx.db, places);
    if (!posts.empty() || call.has_left || call.tx.now >= deadline) return result_of(call, places, posts, has_waited);
    if (*channel && !places.empty() && !*cursor) {
      places.front().waits_until = deadline;
      save_member(call.tx, places.front());
    }
    return call.wait_for({std::move(news), deadline - call.tx.now,
                          [*this, deadline](Call& next) { return read_until(next, deadline, true); }});
  }

  static std::function<bool(const Event&)> is_news_for(const UserId& reader, const std::vector<Member>& places) {
    std::set<std::string, std::less<>> chats;
    for (const auto& place : places) chats.insert(place.chat.str());
    return [reader, chats = std::move(chats)](const Event& event) {
      if (!event.type.starts_with("karsa/message/")) return is_end_of(reader, event);
      const auto fields = JsonView(event.payload)["frontmatter"];
      return fields["kind"] == "event" || (fields["kind"] != "progress" && chats.contains(fields["chat_id"].text()));
    };
  }

  bool is_whole(const Member& place) const {
    return !*kinds && !mentions_only->value_or(false) && !(*modes && place.mode == Listening::async);
  }

  std::string filter_for(const Member& place) const {
    auto filter = *cursor ? "chat = ?1 AND seq > ?3" : std::string(kUnread);
    if (*kinds) filter += fmt::format(" AND kind IN ('{}')", fmt::join(**kinds, "', '"));
    if (mentions_only->value_or(false)) filter += " AND " + mentioning(place);
    if (*modes && place.mode == Listening::async) filter += fmt::format(" AND {}", kNamed);
    return filter;
  }

  // One more than the limit, if there are more.
  std::vector<Post> find_posts(Database& db, const std::vector<Member>& places) const {
    const auto most = limit->value_or(kUsualLimit) + 1;
    std::vector<Post> posts;
    for (const auto& place : places) {
      const auto filter = filter_for(place);
      const auto after = std::max(cursor->value_or(place.read_up_to), place.first_post - 1);
      if (*modes &&
          db.integer(
              fmt::format(
                  "SELECT 1 FROM channel_post WHERE {} AND (kind IN ('text', 'reply') OR (kind = 'handoff' AND {}))",
                  filter, kNamed),
              {place.chat, place.user, after}) == 0)
        continue;
      for (auto row =
               db.query(fmt::format("SELECT seq, message, kind, {} FROM channel_post WHERE {} ORDER BY seq LIMIT ?4",
                                    mentioning(place), filter),
                        {place.chat, place.user, after, most});
           row.next();)
        posts.push_back({row.integer(0), &place, row.string(1), row.string(2), row.integer(3) != 0});
    }
    std::ranges::sort(posts, {}, &Post::cursor);
    posts.resize(std::min<size_t>(posts.size(), most));
    return posts;
  }

  // Harnesses cut a hook's text short, so what would not fit there stays unread.
  size_t fitting(Database& db, std::span<const Post> posts) const {
    const auto most = std::min<size_t>(posts.size(), limit->value_or(kUsualLimit));
    size_t bytes = 0;
    for (size_t at = 0; *modes && at < most; ++at) {
      bytes += get_document(db, posts[at].message).body.size() + kEntryBytes;
      if (at > 0 && bytes > kHookBytes) return at;
    }
    return most;
  }

  json::value result_of(Call& call, std::vector<Member>& places, std::span<const Post> posts, bool has_waited) const {
    const auto found = posts.size();
    posts = posts.first(fitting(call.tx.db, posts));
    json::array messages;
    json::array authors;
    for (const auto& post : posts) {
      const JsonView entry = messages.emplace_back(entry_of(call.tx.db, post));
      std::ranges::copy(entry["_authors"].items(), std::back_inserter(authors));
    }
    json::object result{{"messages", messages},
                        {"cursor", posts.empty() ? cursor->value_or(latest_read(places)) : posts.back().cursor},
                        {"more", found > posts.size()}};
    if (include_state->value_or(false)) {
      const JsonView state = result["state"] = state_of(call, places);
      std::ranges::copy(state["_authors"].items(), std::back_inserter(authors));
    }
    if (!authors.empty()) result["_authors"] = std::move(authors);
    note_outside_items(call, messages);
    // A harness that meets its first outside text is ended before the result reaches it, and reads again.
    const bool reaches_reader = call.outside_source.empty() || call.tx.cause.outside;
    // So that the gate keeps the reply for a retry, which would otherwise find nothing unread.
    if (!posts.empty() && !has_waited) call.tx.announce({}, "karsa/channel/read", nullptr);
    for (auto& place : places) mark_read(call.tx, place, reaches_reader ? posts : std::span<const Post>(), has_waited);
    return result;
  }

  static int64_t latest_read(const std::vector<Member>& places) {
    return places.empty() ? 0 : std::ranges::max(places, {}, &Member::read_up_to).read_up_to;
  }

  void mark_read(Transaction& tx, Member& place, std::span<const Post> posts, bool has_waited) const {
    const auto before = place.read_up_to;
    for (const auto& post : posts) {
      if (post.reader != &place) continue;
      if (is_whole(place) && cursor->value_or(before) <= before) {
        place.read_up_to = std::max(place.read_up_to, post.cursor);
      } else if (post.cursor > before) {
        tx.db.execute("INSERT OR IGNORE INTO channel_seen VALUES (?, ?, ?)", {place.chat, place.user, post.cursor});
      }
    }
    if (place.read_up_to > before)
      tx.db.execute("DELETE FROM channel_seen WHERE chat = ? AND user = ? AND post <= ?",
                    {place.chat, place.user, place.read_up_to});
    if (place.read_up_to > before || has_waited) save_member(tx, place);
  }
};
BOOST_DESCRIBE_STRUCT(Read, (), (channel, limit, cursor, kinds, mentions_only, wait, include_state, modes))

json::array presence_in(Transaction& tx, const ChatId& chat) {
  json::array members;
  for (const auto& member : members_of(tx.db, chat)) {
    const bool is_online = member.kind == MemberKind::agent ? !get_document(tx.db, member.user.str())["_state"]
                                                            : tx.now - member.seen_at < kOnlineFor;
    members.push_back(json::object{
        {"name", member.name},
        {"kind", name_of(member.kind)},
        {"mode", text_or_null(member.kind == MemberKind::person ? "" : name_of(member.mode))},
        {"pending", member.is_pending},
        {"online", is_online},
        {"away_since", text_or_null(is_online || member.seen_at == Time() ? "" : to_timestamp(member.seen_at))}});
  }
  return members;
}

struct ChannelStatus {
  static constexpr OpInfo info{"karsa/channel/status", Access::members, Mode::write, Base::server,
                               "`{channels}`: the caller's name, mode and unread count in each, whether it is "
                               "`delegated` or `archived`, and its members, "
                               "each online or away since a time."};
  OptionalParam<std::string> channel{"Only this one."};

  json::value run(Call& call) const {
    json::array channels;
    for (const auto& place : places_of(call, *channel)) {
      const auto chat = get_document(call.tx.db, place.chat.str());
      const auto unread =
          call.tx.db.integer(fmt::format("SELECT count(*) FROM channel_post WHERE {}", kUnread),
                             {place.chat, place.user, std::max(place.read_up_to, place.first_post - 1)});
      if (chat["_outside"]) call.outside_source = "a chat that was made from outside text";
      channels.push_back(
          json::object{{"channel", channel_name(chat)},
                       {"id", chat.id},
                       {"title", chat["title"].value()},
                       {"name", place.name},
                       {"mode", name_of(place.mode)},
                       {"state", place.is_pending ? "pending" : "joined"},
                       {"unread", place.is_pending ? 0 : unread},
                       {"delegated", place.waits_until > call.tx.now},
                       {"archived", chat["_archived"].is_true()},
                       {"members", place.is_pending ? json::array{} : presence_in(call.tx, place.chat)}});
    }
    return json::object{{"channels", channels}};
  }
};
BOOST_DESCRIBE_STRUCT(ChannelStatus, (), (channel))

}  // namespace

void declare_reading_ops(Registry& registry) {
  registry.add<Read>();
  registry.add<ChannelStatus>();
}

void note_chat_seen(Transaction& tx, const ChatId& chat, const UserId& person) {
  tx.db.execute(
      "UPDATE channel_member SET seen_at = ?3, read_up_to = (SELECT ifnull(max(seq), 0) FROM channel_post WHERE chat = "
      "?1) WHERE chat = ?1 AND user = ?2",
      {chat, person, tx.now});
}

}  // namespace karsa
