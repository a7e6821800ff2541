// Tokens and cost, by run, task, agent, model, project and day.
#pragma once

#include "features/usage/prices.hpp"

namespace karsa {

void declare_usage_ops(Registry& registry);
// Adds to the run's figures, which the caller saves, and to all that they count towards.
void record_usage(Transaction& tx, Document& run, const Tokens& added, const std::optional<Price>& price);

}  // namespace karsa
