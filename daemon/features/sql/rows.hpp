// A table's rows as the documents of a collection: `row_<rowid>`, with the columns as frontmatter.
#pragma once

#include "api/op.hpp"

namespace karsa {

json::value call_on_rows(Call& call, std::string_view table, std::string_view verb, const json::object& params);

}  // namespace karsa
