#pragma once

#include <string>
#include <vector>

namespace karsa {

// The handles that a text mentions, in lower case, in order, each once. Code in backticks, mail addresses
// and names such as @scope/package mention nobody.
std::vector<std::string> mentions_in(std::string_view text);

// What follows the mentions that a text starts with.
std::string_view after_leading_mentions(std::string_view text);
// The handles among those leading mentions.
std::vector<std::string> leading_mentions(std::string_view text);

}  // namespace karsa
