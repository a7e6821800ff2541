#include "api/caller.hpp"

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace karsa {

UserId person_id(std::string_view login) { return UserId("user_" + sha256(login).substr(0, 14)); }

Caller Caller::person(Account account) {
  auto id = person_id(account.name);
  return {std::move(id), std::move(account)};
}

void enrol(Transaction& tx, const Account& account, std::string_view timezone) {
  const auto id = person_id(account.name);
  json::object facts{{"_uid", account.uid}, {"_home", account.home}};
  if (!timezone.empty()) facts["_reported_timezone"] = timezone;
  if (auto person = find_document(tx.db, id.str())) {
    if (std::ranges::all_of(facts, [&](const auto& fact) { return (*person)[fact.key()].value() == fact.value(); }))
      return;
    merge_patch(person->frontmatter, facts);
    return save_document(tx, *person);
  }
  auto handle = to_lower(account.name);
  std::ranges::replace_if(handle, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  if (resolve_document(tx.db, in_collection({}, "user"), handle)) handle += fmt::format("-{}", account.uid);
  Document person{id.str(),
                  {},
                  "user",
                  {{"_slug", handle}, {"name", account.name}, {"kind", "person"}, {"_login", account.name}},
                  ""};
  merge_patch(person.frontmatter, facts);
  insert_document(tx, person, id);
}

void refresh_uids(Transaction& tx) {
  constexpr uid_t kNoAccount = UINT32_MAX;
  for (const auto& person : list_documents(tx.db, {in_collection({}, "user")})) {
    const auto login = person["_login"].string();
    enrol(tx, find_account(login).value_or(Account{.name = login, .uid = kNoAccount}));
  }
}

Condition projects_of(const Caller& caller) {
  auto projects = in_collection({}, "project");
  if (caller.is_guest) {
    return projects.also(
        {"id IN (SELECT named.value FROM document AS its, json_each(its.frontmatter, '$.projects') AS named JOIN member"
         " ON member.project = named.value AND member.person = its.project WHERE its.id = ?)",
         {json::value(caller.user.str())}});
  }
  if (!caller.is_person()) return projects.also(field_is("id", caller.project.str()));
  // With IN, every call would build a table.
  return projects.also(
      {"EXISTS (SELECT 1 FROM member WHERE person = ? AND member.project = id)", {json::value(caller.user.str())}});
}

ProjectId enter_project(Database& db, const Caller& caller, std::string_view reference) {
  // A call that was on its way when the run ended must not take effect.
  if (caller.is_agent() && !caller.approval && get_document(db, caller.run.str())["status"] != "running") {
    throw Error(Reason::forbidden, "this run has ended; an agent has no access between its runs",
                {{"ended_run", caller.run.str()}});
  }
  if (reference.empty()) return caller.project;
  const auto project = resolve_document(db, projects_of(caller), reference);
  if (!project)
    fail(Reason::not_found, "you have no project '{}'; `karsa project list` shows yours", excerpt(reference, 60));
  return ProjectId(project->id);
}

}  // namespace karsa
