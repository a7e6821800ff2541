// Where a person's notifications are sent on to: an ntfy topic or any webhook.
#pragma once

#include "features/collections/collection.hpp"
#include "features/services.hpp"

namespace karsa {

void declare_notifier_ops(Registry& registry);

// ntfy turns a longer message into an attachment, so a long one goes as several.
std::vector<std::string_view> parts_of(const Document& notifier, const Document& notification);
// Blocks, and throws unless it was taken.
void send_part(Web& web, const std::string& url, const Document& notifier, const Document& notification, size_t part);

}  // namespace karsa
