#include "base/base64.hpp"

#include <glib.h>

namespace karsa {

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() / 3 * 4) + 8, '\0');
  int state = 0;
  int saved = 0;
  const auto whole = ::g_base64_encode_step(reinterpret_cast<const guchar*>(bytes.data()), bytes.size(), FALSE,
                                            text.data(), &state, &saved);
  text.resize(whole + ::g_base64_encode_close(FALSE, text.data() + whole, &state, &saved));
  return text;
}

std::string from_base64(std::string_view text) {
  std::string bytes((text.size() / 4 * 3) + 3, '\0');
  int state = 0;
  unsigned saved = 0;
  bytes.resize(
      ::g_base64_decode_step(text.data(), text.size(), reinterpret_cast<guchar*>(bytes.data()), &state, &saved));
  return bytes;
}

}  // namespace karsa
