// The frames of <base>/exec: one byte for the kind, the length as four bytes (big-endian), then the bytes.
#pragma once

#include <boost/endian/conversion.hpp>

#include <string>

namespace karsa {

// An empty `input` frame ends the input. `exit` holds the code in decimal, `failure` a message; one of them is last.
enum class FrameKind : char { input = '0', output = '1', errors = '2', exit = 'x', failure = 'f' };

inline constexpr size_t kFrameHeadBytes = 5;
inline constexpr size_t kMaxFrameBytes = size_t{64} * 1024;

inline std::string make_frame(FrameKind kind, std::string_view bytes) {
  std::string frame(kFrameHeadBytes, static_cast<char>(kind));
  boost::endian::store_big_u32(reinterpret_cast<unsigned char*>(&frame[1]), static_cast<uint32_t>(bytes.size()));
  return frame.append(bytes);
}

inline size_t frame_length(std::string_view head) {
  return boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&head[1]));
}

}  // namespace karsa
