#include "base/base64.hpp"

#include <glib.h>

namespace karsa {

std::string from_base64(std::string_view text) {
  std::string bytes((text.size() / 4 * 3) + 3, '\0');
  int state = 0;
  unsigned saved = 0;
  bytes.resize(
      ::g_base64_decode_step(text.data(), text.size(), reinterpret_cast<guchar*>(bytes.data()), &state, &saved));
  return bytes;
}

}  // namespace karsa
