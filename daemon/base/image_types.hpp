// The images that a channel takes.
#pragma once

#include <string_view>

#include "base/error.hpp"

namespace karsa {

inline constexpr size_t kMaxImageBytes = size_t{10} << 20U;

struct ImageType {
  std::string_view mime_type;
  std::string_view extension;
};

// By its first bytes. Refuses any other, and one that is too large.
inline ImageType image_type_of(std::string_view bytes) {
  if (bytes.size() > kMaxImageBytes) fail(Reason::too_large, "an image has at most 10 MB; scale it down");
  if (bytes.starts_with("\xFF\xD8\xFF")) return {"image/jpeg", ".jpg"};
  if (bytes.starts_with("\x89PNG\r\n\x1A\n")) return {"image/png", ".png"};
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return {"image/gif", ".gif"};
  if (bytes.starts_with("RIFF") && bytes.size() > 8 && bytes.substr(8).starts_with("WEBP"))
    return {"image/webp", ".webp"};
  fail(Reason::invalid, "this is not a JPEG, PNG, GIF or WebP image; convert it to one of those");
}

}  // namespace karsa
