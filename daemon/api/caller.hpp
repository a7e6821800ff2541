// Who is calling, and which projects they may enter.
#pragma once

#include "base/accounts.hpp"
#include "store/documents.hpp"

namespace karsa {

struct Caller {
  UserId user;
  // A person: the account behind the socket.
  std::optional<Account> account;
  // An agent: the run whose sandbox the call came from, and its project.
  RunId run;
  ProjectId project;

  // A person is known by login name, which stays the same when their state moves to another machine.
  static Caller person(Account account);
  bool is_person() const { return account.has_value(); }
  bool is_root() const { return account && account->uid == 0; }
};

// The id of the person with this login name, whether or not they have called yet.
UserId person_id(std::string_view login);
// Gives the person a document, or brings it up to date.
void enrol(Transaction& tx, const Account& account);

// At start-up. After a restore, or a change of accounts, an old uid may be someone else's.
void refresh_uids(Transaction& tx);

Condition projects_of(const Caller& caller);
// The project that a call's base names. Others' projects do not exist, as far as the caller can tell.
ProjectId enter_project(Database& db, const Caller& caller, std::string_view reference);

}  // namespace karsa
