// Whether a message tells its reader to destroy something. It reads English, and catches a mistake or a careless
// order; it does not stop a sender who means to hide one.
#pragma once

#include <string_view>

namespace karsa {

bool tells_to_destroy(std::string_view message);

}  // namespace karsa
