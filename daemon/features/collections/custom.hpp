// The collections that a project defines: documents with any fields, or the rows of one of its tables.
#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_custom_ops(Registry& registry);

}  // namespace karsa
