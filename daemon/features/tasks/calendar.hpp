// Tasks laid out in time.
#pragma once

#include "features/tasks/tasks.hpp"
#include "features/time/zone.hpp"

namespace karsa {

void declare_calendar_ops(Registry& registry);

// Up to 2,000 of `{task_id, title, status, assignee_id, at, whole_day, duration, repeats}`, earliest first.
json::array calendar_of(Database& db, const ProjectId& project, const Zone& zone, Time from, Time to);

}  // namespace karsa
