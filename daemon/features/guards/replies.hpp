#pragma once

#include "store/documents.hpp"

namespace karsa {

// A run's last words as they are posted: with credentials masked, unless a person ran a command to see its output.
std::string fit_to_post(Database& db, const Document& run, std::string words);

}  // namespace karsa
