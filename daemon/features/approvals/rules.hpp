// Standing rules: a person's Always and Never, kept for the next time.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(Decision, once, always, never, approve, reject)

// The `method` of a rule on a folder or a host.
inline constexpr std::string_view kAccessMethod = "karsa/agent/request-access";

const Collection& rules();

void add_rule(Call& call, const Document& card, Decision decision, std::string_view destination, int64_t per_day = 0);
// Throws if a person has said Never to it.
void require_not_ruled_out(Database& db, const Document& run, std::string_view method, std::string_view destination);
// Counts the call against an Always that covers it, if there is one with some of its day left.
bool use_rule(Transaction& tx, const Document& run, std::string_view method, std::string_view destination);

}  // namespace karsa
