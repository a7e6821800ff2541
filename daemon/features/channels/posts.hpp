// What is posted in a channel, and whom it wakes.
#pragma once

#include "features/channels/members.hpp"

namespace karsa {

void declare_post_ops(Registry& registry);
void declare_coordination_ops(Registry& registry);
void declare_reading_ops(Registry& registry);

void require_not_archived(const Document& chat);
// Refuses one that is empty or over 8,000 characters, and a credential from anyone but a person.
std::string channel_text(const Call& call, std::string_view given);
// A message of the member's, not yet stored. `reply_to` must be one that the member can read.
Document draft_post(Call& call, const Member& author, MessageKind kind, std::string text,
                    const std::optional<std::string>& reply_to = std::nullopt);
// Stores a `text` message, wakes the agents that listen, and tells the people.
void post_text(Call& call, const Member& author, Document& message);
// As an op's result.
json::value as_posted(Database& db, const Document& message);

// For each event of a write, in its transaction: keeps the order in which readers get a channel's messages.
void follow_channels(Transaction& tx, const Event& event);
// A person has had the chat before them.
void note_chat_seen(Transaction& tx, const ChatId& chat, const UserId& person);
// For a guest that has left. Whoever offered one is told.
void drop_handoffs_to(Transaction& tx, const Member& member);

}  // namespace karsa
