// Which subscribers an event is for. Each match is indexed under its type and one of its attrs, so the cost does
// not grow with their number.
#pragma once

#include "store/documents.hpp"

namespace karsa {

void index_subscriber(Transaction& tx, const Document& subscriber);
void unindex_subscriber(Transaction& tx, std::string_view subscriber);

// Whether it is running, and one of its matches fits.
bool accepts(const Document& subscriber, const Event& event);
// Those that it fits, paused or not.
std::vector<Document> subscribers_to(Database& db, const Event& event);
// An exact type, a prefix that ends in /*, or *.
bool type_fits(std::string_view pattern, std::string_view type);

}  // namespace karsa
