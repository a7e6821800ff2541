#pragma once

#include <string>

namespace karsa {

void refuse_credentials(std::string_view text);
std::string mask_credentials(std::string text);

}  // namespace karsa
