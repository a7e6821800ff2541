// What an agent without a shell can learn about Karsa itself: the manual and the server's settings.
#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_reference_ops(Registry& registry);

}  // namespace karsa
