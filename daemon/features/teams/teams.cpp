#include "features/teams/teams.hpp"

#include "features/teams/places.hpp"
#include "features/teams/roster.hpp"
#include "features/teams/spawning.hpp"

namespace karsa {

void declare_team_ops(Registry& registry) {
  for (const auto declare : {declare_mail_ops, declare_handoff_ops, declare_review_ops, declare_place_ops,
                             declare_roster_ops, declare_spawning_ops})
    declare(registry);
}

}  // namespace karsa
