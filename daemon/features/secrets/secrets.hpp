// Secrets' records. Their values are in the keyring alone, and no op returns one.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

const Collection& secrets();
void declare_secret_ops(Registry& registry);

// For calls that could change the key that an agent thinks with.
void require_own_work(const Call& call);
bool can_use_secret(const Call& call, std::string_view id);
void delete_secrets_of(Call& call, const UserId& owner);

}  // namespace karsa
