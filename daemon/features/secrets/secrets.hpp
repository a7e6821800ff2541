// Secrets' records. Their values are in the keyring alone, and no op returns one.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

const Collection& secrets();
void declare_secret_ops(Registry& registry);

// For calls that could change the key that an agent thinks with.
void require_own_work(const Call& call);
// Never in a call that a card carries out: an agent is behind that, and gets its result.
bool can_use_secret(const Call& call, std::string_view id);
// The id, or `picked` for another owner's.
std::string shown_secret(const Call& call, std::string_view id);
// The same for a document's `secret_id`.
Document with_shown_secret(const Call& call, Document document);
void delete_secrets_of(Call& call, const UserId& owner);

}  // namespace karsa
