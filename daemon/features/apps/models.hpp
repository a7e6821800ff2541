// Which model an app uses, and how it is let in at its provider.
#pragma once

#include "api/op.hpp"
#include "features/apps/config.hpp"

namespace karsa {

void declare_model_ops(Registry& registry);

// Whether its model needs a picked key.
bool takes_key(const AppConfig& config);

}  // namespace karsa
