// A person's inbox, and their rules for what gets into it.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

// A notice gets through if its level is at least the one that the person has set.
BOOST_DEFINE_ENUM_CLASS(Level, all, replies, mentions, muted)
BOOST_DEFINE_ENUM_CLASS(Urgency, low, normal, high)

struct Notice {
  UserId person;
  ProjectId project;
  std::string title;
  std::string body;
  std::string link;
  Level level = Level::mentions;
  Urgency urgency = Urgency::normal;
  ChatId chat;
  UserId from;
  bool is_outside = false;
};

void declare_notification_ops(Registry& registry);

// Nobody is told of a project that they have left.
void notify(Transaction& tx, Notice notice);
// Tells the project's people of a post, a reply or a task's report. `asked_by` is whose work it answers.
void notify_of_message(Transaction& tx, const Document& message, const UserId& asked_by, std::string title = "",
                       Level at_least = Level::all);
std::string link_to(const Document& document);

Condition unread_of(const UserId& person);
// Returns how many.
int64_t mark_read(Transaction& tx, const UserId& person, const Condition& which);

}  // namespace karsa
