#pragma once

#include "api/op.hpp"

namespace karsa {

// Every op that Karsa has.
const Registry& all_ops();

}  // namespace karsa
