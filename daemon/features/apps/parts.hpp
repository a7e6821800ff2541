// The collections, fns and subscribers of an app. They are made by the same ops as anyone's, and carry `_app`.
#pragma once

#include "api/call.hpp"
#include "features/apps/manifest.hpp"
#include "store/documents.hpp"

namespace karsa {

using Steps = std::vector<Call::Step>;

// Takes each step with whatever effects it has, and then the last, which gives the result.
json::value in_order(Call& call, Steps steps, Call::Step last);

// These can be taken again, and then bring what is there up to date.
Steps steps_to_make_parts(const Document& app, const Manifest& manifest);
Steps steps_to_subscribe(const Document& app, const Manifest& manifest);
Steps steps_to_pause(const Call& call, const Document& app);
// The fns and subscribers that the manifest does not have; all of them if it is null.
void delete_parts(Transaction& tx, const Document& app, const Manifest* kept);

}  // namespace karsa
