// The people behind a piece of work, and their time zones.
#pragma once

#include "api/call.hpp"
#include "features/time/zone.hpp"

namespace karsa {

UserId owner_of(Database& db, const ProjectId& project);
std::vector<UserId> people_in(Database& db, const ProjectId& project);
// The person whom the work is for, while they are in the project; otherwise its owner.
UserId person_behind(Database& db, const ProjectId& project, const Cause& cause);
Account account_of(const Document& person);
// "@ann" or "guest:ci"; the id, once the user is gone.
std::string handle_of(Database& db, std::string_view user);

// The one that was set, or else the one that their CLI last reported.
std::optional<Zone> zone_of(const Document& user);
// An agent's own if it has one, or else that of the person behind its work.
std::optional<Zone> usual_zone(const Call& call);
// The zone that is named, the caller's, or the server's.
Zone zone_for(const Call& call, const std::optional<std::string>& named);
// A project's days are its owner's.
Zone zone_of_project(Database& db, const ProjectId& project);

}  // namespace karsa
