// Who is calling, and which projects they may enter.
#pragma once

#include <optional>

#include "base/accounts.hpp"
#include "store/documents.hpp"

namespace karsa {

struct Caller {
  UserId user;
  // A person: the account behind the socket, and the time zone that their client reports.
  std::optional<Account> account;
  // An agent: the run whose sandbox the call came from, and its project.
  RunId run;
  ProjectId project;
  std::string timezone;
  // Set while the daemon carries out a call that a person has approved.
  ApprovalId approval;

  // A guest: `user` is its grant, or the join link that it holds in place of one.
  bool is_guest = false;
  // Whoever opened the socket, whatever token they showed.
  uid_t peer = kNoPeer;

  static constexpr uid_t kNoPeer = UINT32_MAX;
  // A person is known by login name, which stays the same when their state moves to another machine.
  static Caller person(Account account);
  bool is_person() const { return account.has_value(); }
  bool is_agent() const { return !is_person() && !is_guest; }
  bool is_root() const { return account && account->uid == 0; }
};

// The id of the person with this login name, whether or not they have called yet.
UserId person_id(std::string_view login);
// Gives the person a document, or brings it up to date.
void enrol(Transaction& tx, const Account& account, std::string_view timezone = "");
// At start-up. After a restore, or a change of accounts, an old uid may be someone else's.
void refresh_uids(Transaction& tx);
// What is a person's alone, such as their notifications, is kept and streamed as a project of its own would be.
inline ProjectId private_space_of(const UserId& person) { return ProjectId(person.str()); }

Condition projects_of(const Caller& caller);
// The project that a call's base names. Others' projects do not exist, as far as the caller can tell.
ProjectId enter_project(Database& db, const Caller& caller, std::string_view reference);

}  // namespace karsa
