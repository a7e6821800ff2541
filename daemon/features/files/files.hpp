// Files that tasks and messages can name. Their bytes stream past the gate, which keeps their records.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

inline constexpr size_t kMaxFileBytes = size_t{1} << 30U;

void declare_file_ops(Registry& registry);
// Resolves the document's `files` to ids, and gives it their outside mark.
void settle_files(const Call& call, Document& document);

}  // namespace karsa
