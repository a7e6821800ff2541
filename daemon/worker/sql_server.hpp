#pragma once

#include "base/files.hpp"

namespace karsa {

// Speaks the protocol in project_sql.hpp on standard input and output.
void serve_sql(const fs::path& folder);

}  // namespace karsa
