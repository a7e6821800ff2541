// The `ingress` collection: URLs at which webhooks become events.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

inline constexpr std::string_view kHooksPath = "/hooks/";

void declare_ingress_ops(Registry& registry);

std::optional<Document> find_ingress(Database& db, std::string_view uuid);
bool has_any_ingress(Database& db);

}  // namespace karsa
