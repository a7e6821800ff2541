#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_server_ops(Registry& registry);

}  // namespace karsa
