#include "features/guards/credentials.hpp"

namespace karsa {

void refuse_credentials(std::string_view /*text*/) {}
std::string mask_credentials(std::string text) { return text; }

}  // namespace karsa
