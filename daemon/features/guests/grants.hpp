// What a guest holds. A grant is a document in its maker's private space, and stands for the guest wherever an
// author does: work that a guest causes has it among its authors, and so is bounded by it and ends with it.
#pragma once

#include "api/op.hpp"
#include "store/documents.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(GrantStatus, active, revoked, expired)

void declare_grant_ops(Registry& registry);
void declare_guest_ops(Registry& registry);

inline bool is_grant(const UserId& user) { return user.str().starts_with("grant_"); }

inline bool is_end_of(const UserId& grant, const Event& event) {
  return event.type == "karsa/grant/updated" && JsonView(event.payload)["id"] == grant.str();
}

struct Issued {
  Document grant;
  std::string token;
};
// `fields` has its `name`, `projects` and `scopes`.
Issued issue_grant(Transaction& tx, const UserId& maker, json::object fields, Duration life);
// It stops what is queued and in flight, and takes the guest out of its channels.
void end_grant(Transaction& tx, const UserId& id, GrantStatus status);

// All that it has caused in a project. What others had sent to its turns is taken up again.
void stop_work_of(Transaction& tx, const UserId& grant, const ProjectId& project, const std::string& reason);
// The same, for the turns in one chat.
void stop_turns_of(Transaction& tx, const UserId& grant, const ChatId& chat, const std::string& reason);

// From a bearer token, or a join link in its place. Throws `unauthorized`.
Caller guest_with(Transaction& tx, std::string_view bearer);
void require_live_grant(Transaction& tx, const Caller& guest);
Cause cause_of_guest(Database& db, const Caller& guest);

// A grant among the cause's authors that lets no run start: one that has ended, or that is at its `max_live_runs`.
struct GrantInTheWay {
  UserId grant;
  bool has_ended = false;
};
std::optional<GrantInTheWay> grant_in_the_way(Transaction& tx, const Cause& cause);

}  // namespace karsa
