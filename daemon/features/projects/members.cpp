// Who else is in a project.
#include "features/agents/agents.hpp"
#include "features/agents/rights.hpp"
#include "features/apps/picks.hpp"
#include "features/connections/connections.hpp"
#include "features/projects/projects.hpp"
#include "features/runs/ending.hpp"
#include "features/runs/turns.hpp"

namespace karsa {
namespace {

struct AddMember {
  static constexpr OpInfo info{
      "karsa/member/add", Access::people, Mode::write, Base::project,
      "Let another person into a project that the caller owns. They can then have its agents read and "
      "change its folder, and spend on its keys."};
  Param<std::string> login{"Their login name. They must be in the group karsa."};

  json::value run(Call& call) const {
    require_owner(call, get_document(call.tx.db, call.project.str()));
    return call.then([&host = call.services.host, login = *login]() -> Call::Step {
      const auto account = host.find_person(login);
      if (!account)
        fail(Reason::not_found, "{0} is not in the group karsa; root can add them with `usermod -aG karsa {0}`", login);
      return [account](Call& next) { return admit(next, *account); };
    });
  }

  static json::value admit(Call& call, const Account& account) {
    enrol(call.tx, account);
    const auto person = get_document(call.tx.db, person_id(account.name).str());
    if (resolve_document(call.tx.db, in_collection(call.project, "user"), person.slug())) {
      fail(Reason::conflict,
           "an agent here is called @{0}; rename it first with `karsa agent update @{0} --handle NEW`", person.slug());
    }
    if (call.tx.db.execute("INSERT OR IGNORE INTO member VALUES (?, ?)", {person.id, call.project}) > 0) {
      call.tx.emit(call.project, "karsa/member/added", json::object{{"user_id", person.id}});
    }
    return to_json(person);
  }
};
BOOST_DESCRIBE_STRUCT(AddMember, (), (login))

struct RemoveMember {
  static constexpr OpInfo info{
      "karsa/member/remove", Access::people, Mode::write, Base::project,
      "Take a person out of a project, with the keys that they picked, the folders that they shared and "
      "the runs that they started. Its owner may remove anyone else; a member may leave."};
  Param<std::string> id{"The person."};

  json::value run(Call& call) const {
    const auto project = get_document(call.tx.db, call.project.str());
    const auto person = users().find(call, *id);
    const UserId leaving(person.id);
    if (leaving != call.caller.user) require_owner(call, project);
    if (leaving == project.creator())
      fail(Reason::invalid, "a project's owner cannot leave it; `karsa project delete` removes it");
    if (call.tx.db.execute("DELETE FROM member WHERE person = ? AND project = ?", {leaving, call.project}) == 0) {
      fail(Reason::invalid, "@{} is an agent; `karsa agent delete` removes one", person.slug());
    }
    call.tx.emit(call.project, "karsa/member/removed", json::object{{"user_id", person.id}});
    drop_persons_picks(call.tx, call.project, leaving);
    drop_persons_connections(call.tx, call.project, leaving);
    drop_persons_folders(call.tx, call.project, leaving);
    drop_persons_work(call.tx, call.project, person);
    return to_json(person);
  }
};
BOOST_DESCRIBE_STRUCT(RemoveMember, (), (id))

}  // namespace

void declare_member_ops(Registry& registry) {
  registry.add<AddMember>();
  registry.add<RemoveMember>();
}

}  // namespace karsa
