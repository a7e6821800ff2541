// What is at stake in a click. Only what is known to be harmless is `change`.
#pragma once

#include "api/op.hpp"
#include "base/enums.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(Gesture, click, type, choose, enter, escape)

struct Stake {
  ActionClass kind;
  std::string_view why;
};

// `target` is what `describe` in assets/browser/actions.js gives.
Stake stake_of(JsonView target, Gesture gesture);
// Of a GET, by its URL alone.
Stake stake_of_address(std::string_view url);

inline std::string_view without_query(std::string_view url) { return url.substr(0, url.find_first_of("?#")); }

}  // namespace karsa
