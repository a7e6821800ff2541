#include "features/apps/models.hpp"

namespace karsa {

void declare_model_ops(Registry& /*registry*/) {}

bool takes_key(const AppConfig& /*config*/) { return true; }

}  // namespace karsa
