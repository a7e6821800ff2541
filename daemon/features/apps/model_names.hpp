// Models' names, and patterns such as zai-org/GLM-* that stand for a line's newest.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace karsa {

inline bool is_model_pattern(std::string_view model) { return model.contains('*'); }
// A provider's names go into command lines, settings files and prompts, so only plain ones are taken.
bool is_plain_model_name(std::string_view name);
bool matches_model(std::string_view pattern, std::string_view name);
// Empty if none matches. A variant, such as -Air or -preview, is taken only if nothing else matches.
std::string newest_model(std::string_view pattern, const std::vector<std::string>& names);

}  // namespace karsa
