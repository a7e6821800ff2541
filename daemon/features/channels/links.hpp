// Sharing a chat, and joining it with a link that works once.
#pragma once

#include "api/op.hpp"
#include "store/documents.hpp"

namespace karsa {

void declare_link_ops(Registry& registry);

bool is_join_link(std::string_view text);
// A name for whoever shows this link. Throws `link_invalid`.
std::string link_holder(Transaction& tx, std::string_view link);
// For the card of a join from another account.
void decide_join(Call& call, const Document& card, bool is_admitted);

}  // namespace karsa
