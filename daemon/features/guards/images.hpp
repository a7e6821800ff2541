// Images in channels. Each is a stored file that only its message leads to.
#pragma once

#include "api/call.hpp"

namespace karsa {

// A post's text ends in `[image: name, WxH]`. This gives that for each image which an edit has left unnamed.
std::string images_in_words(const Document& message);
// For a message or a chat that is being deleted.
void delete_images_of(Call& call, const Document& holder);

}  // namespace karsa
