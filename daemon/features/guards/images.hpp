#pragma once

#include "store/documents.hpp"

namespace karsa {

std::string images_in_words(Database& db, const Document& message);

}  // namespace karsa
