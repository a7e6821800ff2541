#include "features/agents/people.hpp"

namespace karsa {

UserId owner_of(Database& db, const ProjectId& project) { return get_document(db, project.str()).creator(); }

std::vector<UserId> people_in(Database& db, const ProjectId& project) {
  const auto ids = db.strings("SELECT person FROM member WHERE project = ?", {project});
  return {ids.begin(), ids.end()};
}

UserId person_behind(Database& db, const ProjectId& project, const Cause& cause) {
  return db.integer("SELECT 1 FROM member WHERE person = ? AND project = ?", {cause.person, project}) != 0
             ? cause.person
             : owner_of(db, project);
}

Account account_of(const Document& person) {
  return {.name = person["_login"].string(),
          .uid = static_cast<uid_t>(person["_uid"].integer()),
          .home = person["_home"].string()};
}

std::string handle_of(Database& db, std::string_view user) {
  const auto found = find_document(db, user);
  if (!found) return std::string(user);
  return found->collection == "grant" ? "guest:" + (*found)["name"].string() : "@" + found->slug();
}

std::optional<Zone> zone_of(const Document& user) {
  return Zone::find((user["timezone"] ? user["timezone"] : user["_reported_timezone"]).text());
}

std::optional<Zone> usual_zone(const Call& call) {
  auto& db = call.tx.db;
  const auto caller = find_document(db, call.caller.user.str());
  if (caller && (*caller)["timezone"]) return zone_of(*caller);
  if (!call.caller.is_person()) return zone_of(get_document(db, person_behind(db, call.project, call.tx.cause).str()));
  const auto reported = Zone::find(call.caller.timezone);
  return reported || !caller ? reported : zone_of(*caller);
}

Zone zone_for(const Call& call, const std::optional<std::string>& named) {
  const auto zone = named ? Zone::named(*named) : usual_zone(call);
  return zone ? *zone : Zone::of_server();
}

Zone zone_of_project(Database& db, const ProjectId& project) {
  const auto zone = zone_of(get_document(db, owner_of(db, project).str()));
  return zone ? *zone : Zone::of_server();
}

}  // namespace karsa
