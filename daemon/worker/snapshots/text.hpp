// Comparing and merging text, which git does on copies. It sees neither the folder nor any settings.
#pragma once

#include "worker/snapshots/archive.hpp"

namespace karsa::snapshots {

// Nothing unless it is a kept file of text, of a size that people edit.
std::optional<std::string> text_of(Archive& archive, const State& state);
// The hunks of a unified diff.
std::string hunks_between(std::string_view before, std::string_view after);
// `current`, with the change from `base` to `wanted`. Nothing if they touch the same lines.
std::optional<std::string> merge(std::string_view current, std::string_view base, std::string_view wanted);

}  // namespace karsa::snapshots
