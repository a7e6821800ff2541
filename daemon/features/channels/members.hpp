// A channel is a chat that has been shared. Its guests are those who have joined; the project's people and agents can
// all take part, and get their row when they first do.
#pragma once

#include "features/chat/messages.hpp"

namespace karsa {

// When a member hears of a post: during its turn, after it, when it reads or is named, or never. Loudest first.
BOOST_DEFINE_ENUM_CLASS(Listening, steer, sync, async, mute)
BOOST_DEFINE_ENUM_CLASS(MemberKind, person, agent, guest)

inline constexpr std::string_view kChannelHelp = "The channel's name or id; needed only by a member of several.";

struct Member {
  ChatId chat;
  UserId user;
  MemberKind kind;
  std::string name;
  Listening mode;
  bool is_locked;      // a person has set the mode
  bool is_pending;     // its join waits for the owner
  int64_t first_post;  // it reads nothing before this
  int64_t read_up_to;
  Time seen_at;
  Time waits_until;
};

void declare_channel_ops(Registry& registry);

inline bool is_channel(const Document& chat) { return chat["_shared"].is_true(); }
// Its slug, or else its id.
std::string channel_name(const Document& chat);

std::vector<Member> members_of(Database& db, const ChatId& chat);
std::vector<Member> memberships_of(Database& db, const UserId& user);
std::optional<Member> find_member(Database& db, const ChatId& chat, const UserId& user);
// By its name there, or a person or agent of the project by handle.
Member member_called(Call& call, const Document& chat, std::string_view name);
// For a person or an agent of the project.
Member ensure_member(Transaction& tx, const ChatId& chat, const Document& user);
void save_member(Transaction& tx, const Member& member);
// Its claims are released. The channel is told `what`, after its name.
void remove_member(Transaction& tx, const Member& member, std::string_view what);
void require_free_name(Database& db, const Document& chat, const std::string& name, const UserId& holder);

// The caller's place in the channel that is named, or in all of its channels. It counts as a sign of life.
std::vector<Member> places_of(Call& call, const std::optional<std::string>& channel);
// The same, where the call needs exactly one that has admitted it.
Member place_of(Call& call, const std::optional<std::string>& channel);
// Its chat, unless that is archived.
Document open_chat_of(Database& db, const Member& member);

// No read that waited outlives the daemon, so no channel is delegated when it starts.
void recover_channels(Transaction& tx);

// Karsa's own word in the channel: a join, a leave, a new name or mode.
void post_event(Transaction& tx, const ChatId& chat, std::string text);

}  // namespace karsa
