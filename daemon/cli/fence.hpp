// Where a model reads this program's output (KARSA_READER=model), outside text is put in a tag that it cannot close.
// The tag goes to standard error, so that what is piped or saved stays as it is.
#pragma once

#include <string_view>

namespace karsa::cli {

// Only the first source opens it; it then holds all the rest of the output.
void open_fence(std::string_view source);
void close_fence();

}  // namespace karsa::cli
