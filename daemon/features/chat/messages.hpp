#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

// Callers post `text`. A run's line is `progress` until its `reply` or `error` replaces it. `notice` is Karsa's own
// word, and `card` shows an approval.
BOOST_DEFINE_ENUM_CLASS(MessageKind, text, progress, reply, error, notice, card)

// The author of notices.
inline const UserId kKarsaItself("karsa");

void declare_message_ops(Registry& registry);

Document blank_message(const ProjectId& project, const ChatId& chat, MessageKind kind, std::string text);
void post_notice(Transaction& tx, const ProjectId& project, const ChatId& chat, std::string text);

}  // namespace karsa
