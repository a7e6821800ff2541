#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

// Callers post `text`. A run's line is `progress` until its `reply` or `error` replaces it. `notice` is Karsa's own
// word, and `card` shows an approval. The next five are those of channels. Those from `ask` on are mail, which has
// recipients.
BOOST_DEFINE_ENUM_CLASS(MessageKind, text, progress, reply, error, notice, card, event, claim, release, verdict,
                        handoff_ack, ask, plan, report, handoff, review, note, answer)

inline bool is_mail(MessageKind kind) { return kind >= MessageKind::ask; }
inline MessageKind kind_of(const Document& message) { return enum_named<MessageKind>(message["kind"].text()).value(); }

// The author of notices.
inline const UserId kKarsaItself("karsa");

const Collection& messages();
void declare_message_ops(Registry& registry);

Document blank_message(const ProjectId& project, const ChatId& chat, MessageKind kind, std::string text);
void post_notice(Transaction& tx, const ProjectId& project, const ChatId& chat, std::string text);

}  // namespace karsa
