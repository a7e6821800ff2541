#include "features/teams/teams.hpp"

namespace karsa {

void declare_team_ops(Registry& /*registry*/) {}

}  // namespace karsa
