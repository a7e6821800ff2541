#include "features/guards/images.hpp"

namespace karsa {

std::string images_in_words(Database& /*db*/, const Document& /*message*/) { return ""; }

}  // namespace karsa
