#pragma once

#include "store/documents.hpp"

namespace karsa {

// When a run's tools were at work, by its transcript: pairs of milliseconds. Null for a run without a model, which
// may have written at any time.
json::value tool_times_of(Database& db, const Document& run);

}  // namespace karsa
