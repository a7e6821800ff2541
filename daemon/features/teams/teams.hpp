// The ops with which agents work together.
#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_team_ops(Registry& registry);

void declare_mail_ops(Registry& registry);
void declare_handoff_ops(Registry& registry);
void declare_review_ops(Registry& registry);

}  // namespace karsa
